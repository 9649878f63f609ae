//! Walks the chains that one probe batch leads to, a batch of pairs at a time.

use photic_kernels::context::Context;
use photic_kernels::pool::Draft;

use super::index::Index;
use super::link::MORE;

/// Pairs of a probe row and a build row, in order of probe row.
pub(super) struct Pairs {
    pub(super) probe: Draft<u32>,
    pub(super) build: Draft<u32>,
}

/// The probe rows whose chains are not yet walked, and the link that each has reached.
pub(super) struct Candidates {
    rows: Draft<u32>,
    links: Draft<u32>,
    /// How many of them are finished.
    walked: usize,
}

impl Candidates {
    pub(super) fn new(rows: Draft<u32>, links: Draft<u32>) -> Self {
        Self { rows, links, walked: 0 }
    }

    /// The next pairs, and the candidates that remain after them.
    pub(super) fn take(mut self, cx: &Context, index: &Index) -> (Pairs, Option<Self>) {
        let has_chains = || self.links.iter().fold(0, |all, link| all | link) & MORE != 0;
        if self.walked == 0 && !has_chains() {
            return (Pairs { probe: self.rows, build: self.links }, None);
        }
        let room = cx.options().batch_rows;
        let (mut probe, mut build) = (cx.draft(room), cx.draft(room));
        let (rows, links) = (&*self.rows, &mut *self.links);
        let mut taken = 0;
        for (probe, build) in probe.iter_mut().zip(build.iter_mut()) {
            let Some(link) = links.get_mut(self.walked) else { break };
            (*probe, *build) = (rows[self.walked], *link & !MORE);
            taken += 1;
            if *link & MORE == 0 {
                self.walked += 1;
            } else {
                *link = index.follow(*link);
            }
        }
        let pairs = Pairs { probe: probe.truncated(taken), build: build.truncated(taken) };
        (pairs, (self.walked < self.rows.len()).then_some(self))
    }

    /// Gives up the chain being walked if its probe row needs no more matches.
    pub(super) fn abandon_if(mut self, is_settled: impl Fn(usize) -> bool) -> Option<Self> {
        self.walked += usize::from(is_settled(self.rows[self.walked] as usize));
        (self.walked < self.rows.len()).then_some(self)
    }
}
