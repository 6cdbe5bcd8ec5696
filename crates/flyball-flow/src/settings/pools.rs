//! The `pools` of a flow or of a settings file.

use std::sync::Arc;

use flyball_component::settings::{Compiled, Compiler, Duration, Expression};
use flyball_engine::{
    GENERAL_POOL, Message, MessageError, Origin, PoolChoice, PoolRules, Prioritizer, QueueRules,
    ThreadRuntime, Threading,
};
use flyball_json::Value;
use flyball_pool::Size;
use flyball_yaml::{ConfigError, Node, suggest};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ThreadCount;

const DEFAULT_CAPACITY: usize = 1000;
const DEFAULT_KEEP_ALIVE: std::time::Duration = std::time::Duration::from_secs(60);

/// Declared pools, each name once.
#[derive(Clone, Default)]
pub struct Pools(Vec<Pool>);

#[derive(Clone)]
struct Pool {
    name: String,
    rules: PoolRules,
    /// None for `auto`.
    max_threads: Option<ThreadCount>,
    priority: Option<Arc<Priority>>,
}

struct Priority {
    source: String,
    compiled: Compiled,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct PoolSettings {
    /// `auto`, or a fixed number.
    #[schemars(with = "Option<String>")]
    threads: Option<ThreadRule>,
    /// Below this many threads, a new task starts one.
    core: Option<usize>,
    /// With the queue full, threads grow to this many.
    #[schemars(with = "Option<usize>")]
    max: Option<ThreadCount>,
    /// How long a thread above `core` may be idle.
    keep_alive: Option<Duration>,
    queue: Option<QueueSettings>,
}

#[derive(Default, Deserialize, JsonSchema)]
struct QueueSettings {
    /// How many messages may wait.
    capacity: Option<usize>,
    /// The highest goes first. Default: first in, first out.
    priority: Option<Expression>,
    when_full: Option<WhenFull>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum WhenFull {
    Wait,
    Reject,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct ThreadRule(Option<ThreadCount>);

impl Pools {
    /// Reads the `pools` of a settings file.
    pub fn of_settings(root: &Node) -> Result<Self, ConfigError> {
        Self::default().with(root, &Compiler::outside_flows())
    }

    /// Each pool's name and rules.
    pub fn iter(&self) -> impl Iterator<Item = (&str, PoolRules)> {
        self.0.iter().map(|pool| (pool.name.as_str(), pool.rules))
    }

    /// The rules of the pool `general` at the size that `threading` has settled on, and whether that size may change.
    pub fn general(&self, threading: &Threading) -> (PoolRules, bool) {
        let rules = self.get(GENERAL_POOL).map(|pool| pool.rules).unwrap_or_default();
        let (size, is_elastic) = match self.general_threads() {
            Some(max) if max.0.get() == threading.threads => (rules.size, false),
            _ if threading.elastic => (Size::auto_up_to(threading.threads), true),
            _ => (Size::fixed(threading.threads), false),
        };
        (PoolRules { size, ..rules }, is_elastic)
    }

    /// Gives a runtime that one flow has to itself all the pools. Says whether `general` may change its size.
    pub fn declare(&self, runtime: &ThreadRuntime, threading: &Threading) -> bool {
        let (general, is_elastic) = self.general(threading);
        runtime.declare(GENERAL_POOL, general);
        for (name, rules) in self.iter() {
            let is_frozen = !threading.elastic && rules.size == Size::auto();
            runtime.declare(
                name,
                PoolRules {
                    size: if is_frozen { Size::fixed(threading.threads) } else { rules.size },
                    ..rules
                },
            );
        }
        is_elastic
    }

    /// The most threads of the pool `general`, if it is declared with a number.
    pub fn general_threads(&self) -> Option<ThreadCount> {
        self.get(GENERAL_POOL)?.max_threads
    }

    /// These pools and those that the file with this `root` declares.
    pub(crate) fn with(mut self, root: &Node, compiler: &Compiler) -> Result<Self, ConfigError> {
        let Some(node) = root.get("pools") else { return Ok(self) };
        let entries = node
            .entries()
            .ok_or_else(|| node.error("`pools` must be a mapping, as in `imports: {threads: 4}`"))?;
        for (name, settings) in entries {
            let pool = Pool::read(name.text(), settings, compiler)?;
            match self.get(&pool.name) {
                None => self.0.push(pool),
                Some(other)
                    if (other.rules, other.priority_source()) == (pool.rules, pool.priority_source()) => {}
                Some(_) => {
                    return Err(name.error(format_args!(
                        "the settings file declares the pool `{}` differently; make them the same, or remove one",
                        pool.name
                    )));
                }
            }
        }
        Ok(self)
    }

    /// Stands in for declarations that are wrong, so that the steps which name them are not blamed too.
    pub(crate) fn add_names(&mut self, root: &Node) {
        let names = root
            .get("pools")
            .and_then(Node::entries)
            .unwrap_or_default()
            .iter()
            .map(|(name, _)| name.text().into());
        self.0.extend(names.map(|name| Pool {
            name,
            rules: PoolRules::default(),
            max_threads: None,
            priority: None,
        }));
    }

    /// The pool for a step's key `pool`, which is written at `place`.
    pub(crate) fn choose(&self, name: &str, place: &Node) -> Result<PoolChoice, ConfigError> {
        let pool = self.get(name);
        if pool.is_none() && name != GENERAL_POOL {
            let others = self.0.iter().map(|pool| pool.name.as_str()).filter(|&name| name != GENERAL_POOL);
            let advice = suggest(name, others.chain([GENERAL_POOL]));
            return Err(place.error(format_args!("no pool `{name}` is declared under `pools`; {advice}")));
        }
        let rank = pool.and_then(|pool| Some(pool.priority.clone()? as Arc<dyn Prioritizer>));
        Ok(PoolChoice { name: name.into(), rank })
    }

    fn get(&self, name: &str) -> Option<&Pool> {
        self.0.iter().find(|pool| pool.name == name)
    }
}

impl Pool {
    fn read(name: &str, node: &Node, compiler: &Compiler) -> Result<Self, ConfigError> {
        let PoolSettings { threads, core, max, keep_alive, mut queue } =
            node.read(&format!("the pool `{name}`"), compiler)?;
        let error_at = |key: &str, message: &str| node.get(key).unwrap_or(node).error(message);
        let (size, max_threads) = if core.is_none() && max.is_none() && keep_alive.is_none() {
            let count = threads.and_then(|threads| threads.0);
            (count.map_or(Size::auto(), |count| Size::fixed(count.0.get())), count)
        } else if threads.is_some() {
            return Err(error_at(
                "threads",
                "a pool has either `threads`, or `core`, `max` and `keep_alive`; remove one kind",
            ));
        } else {
            let core = core.unwrap_or(1);
            let max = max
                .map_or_else(|| core.to_string().parse(), Ok)
                .map_err(|reason| error_at("core", &format!("`core` {reason}")))?;
            let size = Size::elastic(core, max.0.get(), keep_alive.map_or(DEFAULT_KEEP_ALIVE, |wait| wait.0));
            drop(
                flyball_pool::Pool::builder()
                    .size(size)
                    .build()
                    .map_err(|error| error_at("core", &error.to_string()))?,
            );
            // Such a pool grows when its queue is full, so the queue must have a bound.
            queue.get_or_insert_default();
            (size, Some(max))
        };
        let priority = queue.as_ref().and_then(|queue| queue.priority.as_ref()).map(|expression| {
            let source = expression.text().into();
            compiler.expression(expression).map(|compiled| Arc::new(Priority { source, compiled }))
        });
        let priority = priority.transpose()?;
        let queue = queue.map(|queue| QueueRules {
            capacity: queue.capacity.unwrap_or(DEFAULT_CAPACITY),
            rejects: queue.when_full == Some(WhenFull::Reject),
        });
        Ok(Self { name: name.into(), rules: PoolRules { size, queue }, max_threads, priority })
    }

    fn priority_source(&self) -> Option<&str> {
        self.priority.as_ref().map(|priority| priority.source.trim())
    }
}

impl Prioritizer for Priority {
    fn priority(&self, message: &Message, origin: &dyn Origin) -> Result<f64, MessageError> {
        let value = self.compiled.single(Some((message, origin)))?;
        let number = match &value {
            Value::Null => Some(0.0),
            Value::Bool(truth) => Some(f64::from(*truth)),
            Value::Number(number) => Some(number.to_f64()),
            // The cells of a table are strings.
            other => other.as_str().and_then(|text| text.trim().parse().ok()),
        };
        number.ok_or_else(|| {
            MessageError::new(
                "expression",
                400,
                format_args!("the pool's `priority` must be a number, not {value}"),
            )
        })
    }
}

impl TryFrom<String> for ThreadRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let count = (!text.eq_ignore_ascii_case("auto")).then(|| text.parse()).transpose();
        count.map(Self).map_err(|reason: String| reason.replacen("must be", "must be `auto` or", 1))
    }
}
