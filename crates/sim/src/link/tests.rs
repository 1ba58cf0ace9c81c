use std::time::Duration;

use super::{Link, LinkConfig};

const COUNT: u32 = 20_000;

#[test]
fn a_perfect_link_delivers_everything_at_once_and_in_order() {
    let arrivals = run(&mut link(LinkConfig::perfect()));
    assert!(arrivals.into_iter().eq((0..COUNT).map(|number| (number, ms(number)))));
}

#[test]
fn loss_and_duplicates_come_at_their_rates() {
    assert_near(run(&mut link(LinkConfig::lossy(0.3))).len(), 14_000);
    assert_near(run(&mut link(LinkConfig::perfect().with_duplicates(0.5))).len(), 30_000);
    assert_eq!(run(&mut link(LinkConfig::lossy(1.0))), []);
}

#[test]
fn bursts_lose_runs_of_the_expected_length() {
    let arrivals = run(&mut link(LinkConfig::perfect().with_bursts(0.1, 0.25, 1.0)));
    let bursts = arrivals.windows(2).filter(|pair| pair[1].0 - pair[0].0 > 1).count();
    assert_near(arrivals.len(), 20_000 * 25 / 35);
    assert_near(COUNT as usize - arrivals.len(), bursts * 4);
}

#[test]
fn jitter_spreads_the_delay_and_keeps_the_order() {
    let arrivals = run(&mut link(LinkConfig::perfect().with_delay(ms(50)).with_jitter(ms(4))));
    let delays = || arrivals.iter().map(|&(number, arrival)| arrival - ms(number));
    assert!(arrivals.iter().map(|&(number, _)| number).eq(0..COUNT));
    assert!((ms(50)..ms(51)).contains(&delays().min().unwrap()));
    assert!((ms(53)..=ms(54)).contains(&delays().max().unwrap()));
}

#[test]
fn a_reordered_datagram_is_overtaken_and_delays_no_other() {
    let arrivals = run(&mut link(LinkConfig::perfect().with_reordering(0.25, ms(10))));
    let delayed_by = |delay| arrivals.iter().filter(|&&(number, arrival)| arrival == ms(number + delay)).count();
    assert_near(delayed_by(10), 5_000);
    assert_eq!(delayed_by(0) + delayed_by(10), COUNT as usize);
    assert!(!arrivals.is_sorted_by_key(|&(number, _)| number));
}

#[test]
fn a_rate_limit_paces_what_fits_its_queue_and_drops_the_rest() {
    let mut link = link(LinkConfig::perfect().with_rate_limit(1_000, 300));
    (0..5).for_each(|tag| link.send(&[tag; 100], ms(0)));
    link.send(&[5; 100], ms(100));
    for (tag, arrival) in [(0, 100), (1, 200), (2, 300), (5, 400)] {
        assert_eq!(link.receive(ms(arrival - 1)), None);
        assert_eq!(link.receive(ms(arrival)), Some(vec![tag; 100]));
    }
    assert_eq!(link.counters().overflowed, 2);
}

#[test]
fn a_link_that_nobody_reads_stops_growing() {
    let mut link = link(LinkConfig::perfect().with_max_in_flight(3));
    (0..5).for_each(|tag| link.send(&[tag], ms(0)));
    assert_eq!(link.take_in_flight(), [[0], [1], [2]]);
    assert_eq!(link.counters().overflowed, 2);
}

#[test]
fn a_partition_drops_only_what_is_sent_into_it() {
    let mut link = link(LinkConfig::perfect());
    for (tag, partitioned) in [(1, false), (2, true), (3, false)] {
        link.set_partitioned(partitioned);
        link.send(&[tag], ms(0));
    }
    assert_eq!(link.take_in_flight(), [[1], [3]]);
    assert_eq!(link.counters().blocked, 1);
}

#[test]
fn a_test_can_swap_two_datagrams_by_hand() {
    let mut link = link(LinkConfig::perfect().with_delay(ms(50)));
    link.send(&[1], ms(0));
    link.send(&[2], ms(0));
    link.set_partitioned(true);
    link.take_in_flight().iter().rev().for_each(|bytes| link.inject(bytes, ms(5)));
    assert_eq!([4, 5, 5, 99].map(|now| link.receive(ms(now))), [None, Some(vec![2]), Some(vec![1]), None]);
}

#[test]
fn a_new_config_applies_to_later_sends() {
    let mut link = link(LinkConfig::perfect().with_delay(ms(50)));
    link.send(&[1], ms(0));
    link.set_config(LinkConfig::lossy(1.0)).unwrap();
    link.send(&[2], ms(0));
    assert_eq!(link.next_arrival(), Some(ms(50)));
    assert_eq!(link.take_in_flight(), [[1]]);
}

#[test]
fn the_seed_decides_every_fault() {
    let run_seed = |seed| run(&mut Link::new(every_fault(), seed).unwrap());
    assert!(run_seed(1) == run_seed(1));
    assert!(run_seed(1) != run_seed(2));
}

#[test]
fn the_counters_account_for_every_datagram() {
    let mut link = link(every_fault());
    let received = run(&mut link).len() as u64;
    let counters = link.counters();
    assert_eq!((counters.sent, counters.sent_bytes), (COUNT.into(), u64::from(COUNT) * 4));
    assert_eq!((counters.received, counters.received_bytes), (received, received * 4));
    assert_eq!(counters.sent + counters.duplicated, received + counters.lost + counters.overflowed);
    assert!(![counters.lost, counters.overflowed, counters.duplicated, counters.reordered].contains(&0));
}

#[test]
fn a_bad_config_is_refused_by_name_and_changes_nothing() {
    let perfect = LinkConfig::perfect();
    let mut link = link(perfect);
    for (config, complaint) in [
        (LinkConfig::lossy(30.0), "loss is 30"),
        (perfect.with_duplicates(f64::NAN), "duplicates is NaN"),
        (perfect.with_reordering(-0.1, ms(1)), "reordering is -0.1"),
        (perfect.with_reordering(0.1, ms(0)), "reordering_delay is 0"),
        (perfect.with_bursts(2.0, 0.5, 1.0), "bursts.start is 2"),
        (perfect.with_bursts(0.5, 2.0, 1.0), "bursts.end is 2"),
        (perfect.with_bursts(0.5, 0.5, 2.0), "bursts.loss is 2"),
        (perfect.with_rate_limit(0, 1), "bytes_per_second is 0"),
        (perfect.with_rate_limit(1, 0), "queue_bytes is 0"),
        (perfect.with_max_in_flight(0), "max_in_flight is 0"),
    ] {
        assert!(Link::new(config, 1).unwrap_err().to_string().contains(complaint), "{complaint}");
        assert!(link.set_config(config).is_err());
        assert_eq!(link.config(), perfect);
    }
}

fn every_fault() -> LinkConfig {
    LinkConfig::lossy(0.1)
        .with_bursts(0.01, 0.2, 0.9)
        .with_delay(ms(30))
        .with_jitter(ms(10))
        .with_duplicates(0.05)
        .with_reordering(0.05, ms(20))
        .with_rate_limit(3_000, 100)
}

/// Sends one numbered datagram each millisecond, and lists the numbers as they arrive.
fn run(link: &mut Link) -> Vec<(u32, Duration)> {
    (0..COUNT).for_each(|number| link.send(&number.to_le_bytes(), ms(number)));
    let receive = || {
        let arrival = link.next_arrival()?;
        Some((u32::from_le_bytes(link.receive(arrival).unwrap().try_into().unwrap()), arrival))
    };
    std::iter::from_fn(receive).collect()
}

fn link(config: LinkConfig) -> Link {
    Link::new(config, 7).unwrap()
}

fn ms(millis: u32) -> Duration {
    Duration::from_millis(millis.into())
}

#[track_caller]
fn assert_near(actual: usize, expected: usize) {
    assert!(actual.abs_diff(expected) * 20 <= expected, "{actual} is not within 5% of {expected}");
}
