//! The bounded queue by which the HTTP thread asks the game's thread for snapshots.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use repgraph::Server;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::snapshot::holders::{Holders, HoldersBuilder, HoldersRequest};
use crate::snapshot::map::{Frame, FrameBuilder, FrameRequest};
use crate::snapshot::sample::{Sample, SampleBuilder};

/// Each open page has up to two jobs waiting, and all of them share one more.
const MAX_JOBS: usize = 16;
/// Jobs of several ticks take turns, so that one page's frames go on while its other two are worked on.
const MAX_UNDER_WAY: usize = 3;
/// A game that has done no work for this long is paused, or does not call `update`.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) enum Job {
    Frame(Box<FrameBuilder>, oneshot::Sender<Frame>),
    Holders(HoldersBuilder, oneshot::Sender<Holders>),
    Sample(SampleBuilder, oneshot::Sender<Sample>),
}

impl Job {
    /// Does one tick's share, and gives the job back if there is more to do. A sample takes `own_time`.
    pub(crate) fn advance(
        mut self,
        server: &mut Server,
        context: &(impl Any + Sync),
        own_time: &mut Duration,
    ) -> Option<Self> {
        let is_done = match &mut self {
            Self::Frame(builder, _) => builder.advance(server),
            Self::Holders(builder, _) => builder.advance(server, context),
            Self::Sample(builder, _) => builder.advance(server),
        };
        match self {
            _ if self.is_abandoned() => {}
            _ if !is_done => return Some(self),
            Self::Frame(builder, reply) => drop(reply.send(builder.finish(server, context))),
            Self::Holders(builder, reply) => drop(reply.send(builder.finish())),
            Self::Sample(builder, reply) => drop(reply.send(builder.finish(server, std::mem::take(own_time)))),
        }
        None
    }

    fn is_abandoned(&self) -> bool {
        match self {
            Self::Frame(_, reply) => reply.is_closed(),
            Self::Holders(_, reply) => reply.is_closed(),
            Self::Sample(_, reply) => reply.is_closed(),
        }
    }
}

#[derive(Default)]
struct Counters {
    /// Never fewer than the jobs in the queue. It is all that an idle inspector reads.
    waiting: AtomicUsize,
    progress: AtomicU64,
}

pub(crate) fn new() -> (Asker, Inbox) {
    let ((sender, receiver), counters) = (mpsc::channel(MAX_JOBS), Arc::new(Counters::default()));
    (Asker { sender, counters: counters.clone() }, Inbox { receiver, under_way: VecDeque::new(), counters })
}

/// The game's end. Nothing in it waits.
pub(crate) struct Inbox {
    receiver: mpsc::Receiver<Job>,
    under_way: VecDeque<Job>,
    counters: Arc<Counters>,
}

impl Inbox {
    #[inline]
    pub(crate) fn has_jobs(&self) -> bool {
        self.counters.waiting.load(Ordering::Relaxed) != 0
    }

    /// The job whose turn it is.
    pub(crate) fn next(&mut self) -> Option<Job> {
        if self.under_way.len() < MAX_UNDER_WAY
            && let Some(job) = self.receive()
        {
            self.under_way.push_back(job);
        }
        self.under_way.pop_front()
    }

    /// The oldest job that a page still waits for.
    fn receive(&mut self) -> Option<Job> {
        let jobs = (0..MAX_JOBS).map_while(|_| self.receiver.try_recv().ok());
        jobs.inspect(|_| _ = self.counters.waiting.fetch_sub(1, Ordering::Relaxed)).find(|job| !job.is_abandoned())
    }

    /// Ends a turn, with the job if it needs another.
    pub(crate) fn end_turn(&mut self, unfinished: Option<Job>) {
        self.under_way.extend(unfinished);
        self.counters.progress.fetch_add(1, Ordering::Relaxed);
    }
}

/// The game made no progress, or the inspector was dropped.
#[derive(Debug)]
pub(crate) struct NotTicking;

/// The HTTP thread's end.
pub(crate) struct Asker {
    sender: mpsc::Sender<Job>,
    counters: Arc<Counters>,
}

impl Asker {
    pub(crate) async fn frame(&self, request: FrameRequest, run: u64) -> Result<Frame, NotTicking> {
        self.ask(|reply| Job::Frame(Box::new(FrameBuilder::new(request, run)), reply)).await
    }

    pub(crate) async fn holders(&self, request: &HoldersRequest) -> Result<Holders, NotTicking> {
        self.ask(|reply| Job::Holders(HoldersBuilder::new(request), reply)).await
    }

    pub(crate) async fn sample(&self, picked: Vec<String>) -> Result<Sample, NotTicking> {
        self.ask(|reply| Job::Sample(SampleBuilder::new(picked), reply)).await
    }

    async fn ask<T>(&self, job: impl FnOnce(oneshot::Sender<T>) -> Job) -> Result<T, NotTicking> {
        let mut answer = std::pin::pin!(async {
            let (place, (reply, answer)) = (self.sender.reserve().await.ok()?, oneshot::channel());
            self.counters.waiting.fetch_add(1, Ordering::Relaxed);
            place.send(job(reply));
            answer.await.ok()
        });
        let progress = || self.counters.progress.load(Ordering::Relaxed);
        loop {
            let before = progress();
            match timeout(PATIENCE, answer.as_mut()).await {
                Ok(answer) => return answer.ok_or(NotTicking),
                Err(_) if progress() == before => return Err(NotTicking),
                Err(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_does_not_wait_for_a_long_job_to_end() {
        let ((asker, mut inbox), sample, frame) = (new(), oneshot::channel(), oneshot::channel());
        let request = serde_urlencoded::from_str("left=0&bottom=0&right=1&top=1&cell=1").unwrap();
        let jobs = [
            Job::Sample(SampleBuilder::new(Vec::new()), sample.0),
            Job::Frame(Box::new(FrameBuilder::new(request, 0)), frame.0),
        ];
        assert!(jobs.into_iter().all(|job| asker.sender.try_send(job).is_ok()));
        let turns = [(); 4].map(|()| {
            let job = inbox.next();
            let is_frame = matches!(job, Some(Job::Frame(..)));
            inbox.end_turn(job.filter(|_| !is_frame));
            is_frame
        });
        assert_eq!(turns, [false, false, true, false]);
    }
}
