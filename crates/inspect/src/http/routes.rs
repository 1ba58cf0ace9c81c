//! What each path answers.

use std::hash::{BuildHasher, RandomState};

use hyper::StatusCode;
use hyper::http::request::Parts;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use super::reply::{self, Refusal, Response};
use super::{assets, guard};
use crate::config::InspectorConfig;
use crate::queue::{Asker, NotTicking};
use crate::report::History;
use crate::report::table::TableRequest;
use crate::snapshot::map::FrameRequest;
use crate::timeline::Controls;

pub(super) struct Site {
    config: InspectorConfig,
    asker: Asker,
    controls: Controls,
    /// Random, so that a page can tell when the server has started again.
    run: u64,
    /// Shared by all pages. The game's thread never takes this lock.
    history: Mutex<History>,
}

impl Site {
    pub(super) fn new(config: InspectorConfig, asker: Asker, controls: Controls) -> Self {
        Self { config, asker, controls, run: RandomState::new().hash_one(0), history: Mutex::default() }
    }

    pub(super) async fn respond(&self, request: Parts) -> Response {
        self.route(&request).await.unwrap_or_else(Refusal::into_response)
    }

    async fn route(&self, request: &Parts) -> Result<Response, Refusal> {
        guard::admit(request, &self.config)?;
        if let Some((content_type, text)) = assets::find(request.uri.path()) {
            return Ok(reply::file(content_type, text));
        }
        guard::authorize(request, &self.config)?;
        match request.uri.path() {
            "/api/frame" => self.frame(query_of(request)?).await,
            "/api/holders" => reply::json(&self.asker.holders(&query_of(request)?).await?),
            "/api/report" => self.report(query_of(request)?).await,
            "/api/timeline" => reply::json(&self.controls.ask(query_of(request)?)),
            _ => Err(Refusal::new(StatusCode::NOT_FOUND, "the inspector has no such page")),
        }
    }

    async fn frame(&self, request: FrameRequest) -> Result<Response, Refusal> {
        request.validate().map_err(|fault| Refusal::new(StatusCode::BAD_REQUEST, fault))?;
        reply::json(&self.asker.frame(request, self.run).await?)
    }

    async fn report(&self, request: TableRequest) -> Result<Response, Refusal> {
        let mut history = self.history.lock().await;
        history.note_pick(request.connection());
        if !history.is_fresh() {
            let sample = self.asker.sample(history.picks()).await?;
            history.push(sample);
        }
        reply::json(&history.report(&request).ok_or(NotTicking)?)
    }
}

fn query_of<T: DeserializeOwned>(request: &Parts) -> Result<T, Refusal> {
    serde_urlencoded::from_str(request.uri.query().unwrap_or_default())
        .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, format!("bad query: {error}")))
}

impl From<NotTicking> for Refusal {
    fn from(_: NotTicking) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the game is paused, or does not call Inspector::update")
    }
}
