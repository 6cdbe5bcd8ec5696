//! What a stage does with its messages.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::step::{
    AsyncOperator, BatchWriter, Encoder, Source, SourceProjection, StatefulOperator, Transform, Turns,
    WaitKind, Writer,
};

pub(crate) enum Action {
    Pull(Mutex<Box<dyn Source>>, SourceProjection),
    Decode,
    Transform(Box<dyn Transform>),
    Async(Box<dyn AsyncOperator>),
    Stateful {
        operator: Mutex<Box<dyn StatefulOperator>>,
        /// All runs of a scope share it, so the end of one run is not the end of its input.
        is_in_scope: bool,
    },
    Encode(Box<dyn Encoder>),
    Write {
        /// It is taken out when the job ends.
        writer: Mutex<Option<SinkWriter>>,
        /// If so, the encoder's stage counts and times the step's messages.
        has_encoder: bool,
        /// All runs of a scope write to it, so it is the job that finishes it.
        is_in_scope: bool,
        is_batch: bool,
        max_batch_bytes: usize,
        /// Present if a second batch is made ready while one is being written.
        turns: Option<Turns>,
    },
    /// Keeps the results of a scope run.
    Gather,
}

/// The writer of either kind of sink.
pub(crate) enum SinkWriter {
    Stream(Box<dyn Writer>),
    Batch(Arc<dyn BatchWriter>),
}

impl Action {
    /// Whether this only computes, and so can be part of a chain of plain calls.
    pub fn only_computes(&self) -> bool {
        matches!(self, Self::Decode | Self::Transform(_) | Self::Encode(_))
    }

    pub fn is_pull(&self) -> bool {
        matches!(self, Self::Pull(..))
    }

    pub fn is_async(&self) -> bool {
        matches!(self, Self::Async(_))
    }

    pub fn is_stateful(&self) -> bool {
        matches!(self, Self::Stateful { .. })
    }

    pub fn is_write(&self) -> bool {
        matches!(self, Self::Write { .. })
    }

    /// Whether it is a writer that takes its next batch ahead of time.
    pub fn writes_ahead(&self) -> bool {
        matches!(self, Self::Write { turns: Some(_), .. })
    }

    /// Whether it waits for something outside the process, and may be given up with nothing left to finish.
    pub fn may_get_stuck(&self) -> bool {
        self.is_async() || matches!(self, Self::Write { is_batch: true, .. })
    }

    /// Whether it calls something outside the process.
    pub fn is_call(&self) -> bool {
        matches!(self.wait_kind(), Some(WaitKind::Call { .. }))
    }

    pub fn wait_kind(&self) -> Option<WaitKind> {
        if let Self::Async(operator) = self { Some(operator.wait()) } else { None }
    }
}

impl SinkWriter {
    /// None for a batch writer, which holds nothing back and so has nothing to finish, save or commit.
    pub fn as_stream(&mut self) -> Option<&mut dyn Writer> {
        match self {
            Self::Stream(writer) => Some(&mut **writer),
            Self::Batch(_) => None,
        }
    }
}
