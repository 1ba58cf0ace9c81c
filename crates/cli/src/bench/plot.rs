//! Draws tick time against connections, with a line for each driver.

use anyhow::Result;
use plotters::prelude::*;

use super::args::Driver;
use super::report::Report;

/// Blue and orange, which most kinds of colour blindness tell apart.
const LINES: [(Driver, RGBColor); 2] = [(Driver::Naive, RGBColor(213, 94, 0)), (Driver::Graph, RGBColor(0, 114, 178))];

/// The reports are of one scene, and there is at least one.
pub(super) fn svg(reports: &[Report]) -> Result<String> {
    let point = |report: &Report| (report.connections as f64, report.total_ms.median.max(1e-4));
    let range = |axis: fn((f64, f64)) -> f64, margin: f64| {
        let values = reports.iter().map(point).map(axis);
        values.clone().fold(f64::MAX, f64::min) / margin..values.fold(0.0, f64::max) * margin
    };
    let Report { scene, actors, threads, .. } = &reports[0];
    let mut text = String::new();
    {
        let page = SVGBackend::with_string(&mut text, (720, 420)).into_drawing_area();
        page.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&page)
            .caption(format!("{scene}: {actors} actors, --threads {threads}"), ("sans-serif", 20))
            .margin(16)
            .x_label_area_size(44)
            .y_label_area_size(60)
            .build_cartesian_2d(range(|point| point.0, 1.4).log_scale(), range(|point| point.1, 2.5).log_scale())?;
        chart
            .configure_mesh()
            .x_desc("Connections")
            .y_desc("Median tick, ms")
            .x_label_formatter(&f64::to_string)
            .y_label_formatter(&f64::to_string)
            .label_style(("sans-serif", 16))
            .light_line_style(BLACK.mix(0.04))
            .draw()?;
        for (driver, colour) in LINES.into_iter().filter(|line| reports.iter().any(|it| it.driver == line.0)) {
            let points = reports.iter().filter(|report| report.driver == driver).map(point);
            chart
                .draw_series(LineSeries::new(points, colour.filled().stroke_width(2)).point_size(3))?
                .label(format!("{} driver", driver.name()))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)));
        }
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperLeft)
            .label_font(("sans-serif", 16))
            .background_style(WHITE)
            .draw()?;
        page.present()?;
    }
    Ok(text)
}
