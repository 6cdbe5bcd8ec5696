//! `write_sql` with `exactly_once`.
//!
//! The runtime gives it only messages that a checkpoint has, each with an offset that stays the same after a crash. It
//! commits those offsets with the rows.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use flyball_component::sink::{BatchSink, Items, Outcome, SinkError};
use flyball_component::state::{LogIdentity, LogPosition};
use flyball_component::{BuildContext, FlowInfo};
use flyball_engine::{Message, MessageError, Origin};
use flyball_json::Object;
use flyball_sql::{Committer, Error, Kind, Messages, Unusable, WriterIdentity};

use super::error::message_error;
use super::outage::cause;
use super::server::RunError;
use super::table::{TableSink, Tables, outcome_of_refusal};

pub(super) struct ExactlyOnceSink {
    tables: Tables,
    position: Arc<LogPosition>,
    committer: OnceLock<Committer>,
    has_begun: AtomicBool,
    flow: Arc<FlowInfo>,
}

#[derive(Clone)]
pub(super) struct Item {
    offset: u64,
    table: Arc<TableSink>,
    rows: Vec<Object>,
}

/// The items of one write that go to one table.
struct Group {
    table: Arc<TableSink>,
    positions: Vec<usize>,
    offsets: Vec<u64>,
    messages: Messages,
}

impl ExactlyOnceSink {
    pub fn new(tables: Tables, position: Arc<LogPosition>, context: &BuildContext<'_>) -> Self {
        Self {
            tables,
            position,
            committer: OnceLock::new(),
            has_begun: false.into(),
            flow: context.flow.info.clone(),
        }
    }

    fn log(&self) -> &LogIdentity {
        self.position.identity.get().expect("the log is opened before the flow starts")
    }

    /// Before the first write, checks that the database has nothing that the state knows nothing of.
    async fn begin(&self, committer: &Committer) -> Result<Result<(), Unusable>, Error> {
        if self.has_begun.load(Relaxed) {
            return Ok(Ok(()));
        }
        let checked = committer.written().await?;
        let begun =
            checked.and_then(|_| (self.log().begin_writing)().map_err(|error| Unusable(error.to_string())));
        self.has_begun.fetch_or(begun.is_ok(), Relaxed);
        Ok(begun)
    }

    /// All tables are in one database.
    fn committer(&self, table: &TableSink) -> &Committer {
        self.committer.get_or_init(|| {
            let LogIdentity { writer, log, generation, first_new_generation, first_new_offset, .. } =
                self.log();
            let identity = WriterIdentity {
                writer: writer.clone(),
                log: log.clone(),
                generation: *generation,
                process: format!("{:016x}", fastrand::u64(..)),
                first_new_generation: *first_new_generation,
                first_new: *first_new_offset,
            };
            Committer::new(table.server.database.clone(), identity)
        })
    }

    /// For when it is not known which rows are committed, so that no message may fail.
    fn in_doubt(&self, error: &Error) -> SinkError {
        let may_pass =
            matches!(error.kind(), Kind::Disconnected | Kind::Overloaded | Kind::Busy | Kind::Conflict)
                || error.may_be_read_only();
        if may_pass && self.flow.is_unbounded() {
            SinkError::Unavailable(cause(error))
        } else {
            SinkError::Unusable(cause(error))
        }
    }

    async fn write_group(&self, group: &Group, outcomes: &mut [Outcome]) -> Result<(), SinkError> {
        let Group { table, positions, offsets, messages } = group;
        let committer = self.committer(table);
        let statement = |_| async move {
            match self.begin(committer).await? {
                Ok(()) => committer.write(&table.table, messages, offsets, self.position.consumed()).await,
                Err(unusable) => Ok(Err(unusable)),
            }
        };
        let refused = match table.server.run(statement, table.outages.as_deref()).await {
            Ok(written) => written.map_err(|Unusable(reason)| SinkError::Unusable(reason))?,
            Err(RunError::Outage(error)) => return Err(SinkError::Unavailable(cause(&error))),
            Err(RunError::Failed(error)) if error.kind() == Kind::Disconnected => {
                return Err(self.in_doubt(&error));
            }
            Err(RunError::Failed(error)) => {
                // An earlier attempt or run may have committed some of them.
                let written = committer.written().await.map_err(|error| self.in_doubt(&error))?;
                let written = written.map_err(|Unusable(reason)| SinkError::Unusable(reason))?;
                let error = message_error(&error);
                for (&position, _) in
                    positions.iter().zip(offsets).filter(|(_, offset)| !written.contains(offset))
                {
                    outcomes[position] = Outcome::Failed(error.clone());
                }
                return Ok(());
            }
        };
        for (index, error) in refused {
            outcomes[positions[index]] = outcome_of_refusal(&error);
        }
        Ok(())
    }
}

/// In the order of their first items.
fn groups(items: &Items<Item>) -> &Vec<Group> {
    items.derived(|| {
        let mut by_table = Vec::<(&Arc<TableSink>, Vec<usize>)>::new();
        for (position, item) in items.iter().enumerate() {
            match by_table.iter_mut().rfind(|(table, _)| Arc::ptr_eq(table, &item.table)) {
                Some((_, positions)) => positions.push(position),
                None => by_table.push((&item.table, vec![position])),
            }
        }
        let to_group = |(table, positions): (&Arc<TableSink>, Vec<usize>)| {
            let rows = positions.iter().map(|&position| items[position].rows.clone()).collect();
            Group {
                table: table.clone(),
                offsets: positions.iter().map(|&position| items[position].offset).collect(),
                messages: Messages::checked(Arc::new(rows), &table.table),
                positions,
            }
        };
        Vec::from_iter(by_table.into_iter().map(to_group))
    })
}

impl BatchSink for ExactlyOnceSink {
    type Item = Item;

    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Item, MessageError> {
        let table = self.tables.get(message, origin)?;
        let rows = table.encode(message, origin)?;
        let offset = origin.offset(message.record()).expect("its messages come from its log");
        Ok(Item { offset, table, rows })
    }

    fn prepare(&self, items: &Items<Item>) {
        groups(items);
    }

    async fn write(&self, items: &Items<Item>) -> Result<Vec<Outcome>, SinkError> {
        let mut outcomes = vec![Outcome::Written; items.len()];
        for group in groups(items) {
            self.write_group(group, &mut outcomes).await?;
        }
        Ok(outcomes)
    }
}
