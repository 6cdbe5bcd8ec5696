//! `read_sql` with a cursor, and `write_sql`. The other client is the database's own.

use std::sync::RwLock;
use std::time::Duration;

use flyball_test_servers::{DatabaseServer, Engine, Profile};

use crate::adapter::{Ability, Adapter, Channel, Check, Server, Sink, Source};
use crate::message::{Message, from_lines};

/// Without a server, it is SQLite.
pub struct Sql {
    engine: Option<Engine>,
    server: Option<RwLock<DatabaseServer>>,
}

impl Sql {
    pub fn sqlite() -> Self {
        Self { engine: None, server: None }
    }

    pub fn on_server(engine: Engine) -> Self {
        let server = DatabaseServer::start(engine, Profile::Durable);
        if engine == Engine::Mariadb {
            server.query(DatabaseServer::DATABASE, "set global max_allowed_packet = 1048576").unwrap();
        }
        Self { engine: Some(engine), server: Some(RwLock::new(server)) }
    }

    fn url(&self) -> String {
        match &self.server {
            Some(server) => server.read().unwrap().url(DatabaseServer::DATABASE),
            None => "sqlite:test.db".into(),
        }
    }

    fn execute(&self, channel: &Channel, script: &str) -> String {
        match &self.server {
            Some(server) => server.read().unwrap().query(DatabaseServer::DATABASE, script).unwrap(),
            None => {
                open_sqlite(channel).execute_batch(script).unwrap();
                String::new()
            }
        }
    }

    fn create_table(&self, channel: &Channel, more: &str) {
        let columns = match self.engine {
            None => "id integer primary key, n integer, note text, data json text",
            Some(Engine::Postgres) => "id serial primary key, n integer, note varchar(1000000), data jsonb",
            Some(Engine::Mariadb) => {
                "id integer auto_increment primary key, n integer, note longtext, data json"
            }
        };
        self.execute(channel, &format!("create table if not exists {} ({columns}{more})", channel.name()));
    }

    fn writer(&self, channel: &Channel, more: &str) -> String {
        format!("write_sql: {{table: {}, database: '{}', {more}}}", channel.name(), self.url())
    }

    fn literal(&self, text: &str) -> String {
        // The clients are slow to parse the note of `Message::large`.
        let length = text.len();
        match self.engine {
            None if length > 1000 => return format!("printf('%.*c', {length}, 'x')"),
            Some(_) if length > 1000 => return format!("repeat('x', {length})"),
            _ => {}
        }
        if !['\'', '\\', '\r'].iter().any(|&sign| text.contains(sign)) {
            return format!("'{text}'");
        }
        let hex: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
        match self.engine {
            None => format!("cast(x'{hex}' as text)"),
            Some(Engine::Postgres) => format!("convert_from(decode('{hex}', 'hex'), 'utf8')"),
            Some(Engine::Mariadb) => format!("convert(x'{hex}' using utf8mb4)"),
        }
    }
}

fn open_sqlite(channel: &Channel) -> rusqlite::Connection {
    let connection = rusqlite::Connection::open(channel.sandbox.dir.path("test.db")).unwrap();
    connection.busy_timeout(Duration::from_secs(60)).unwrap();
    connection
}

impl Adapter for Sql {
    const VERBS: &[&str] = &["read_sql", "write_sql"];

    fn as_source(&self) -> Ability<'_, dyn Source> {
        Ok(self)
    }

    fn as_sink(&self) -> Ability<'_, dyn Sink> {
        Ok(self)
    }

    fn as_server(&self) -> Ability<'_, dyn Server> {
        if self.server.is_some() { Ok(self) } else { Err("SQLite has no server") }
    }

    fn exemption(&self, check: Check) -> Option<&'static str> {
        match (check, self.engine) {
            (Check::OversizedMessage, None) => Some("SQLite's limit of 1 GB is above `limits.record`"),
            _ => None,
        }
    }
}

impl Source for Sql {
    fn source(&self, channel: &Channel) -> Vec<String> {
        self.create_table(channel, "");
        let query = format!("select * from {}", channel.name());
        vec![format!("read_sql: {{query: {query}, database: '{}', cursor: id, every: 50ms}}", self.url())]
    }

    fn put(&self, channel: &Channel, messages: &[Message]) {
        let insert = |message: &Message| {
            let values = format!("{}, {}, '{}'", message.n, self.literal(&message.note_text()), message.data);
            format!("insert into {} (n, note, data) values ({values});\n", channel.name())
        };
        let begin = if self.engine.is_none() { "begin immediate" } else { "begin" };
        self.execute(
            channel,
            &format!("{begin};\n{}commit;\n", String::from_iter(messages.iter().map(insert))),
        );
    }

    fn warning_of_changed_source(&self) -> Option<&'static str> {
        Some("flyball state forget source")
    }
}

impl Sink for Sql {
    fn sink(&self, channel: &Channel) -> String {
        self.create_table(channel, "");
        self.writer(channel, "")
    }

    fn exactly_once_sink(&self, channel: &Channel) -> Option<String> {
        self.create_table(channel, ", unique (n)");
        Some(self.writer(channel, "upsert_on: [n]"))
    }

    fn refusing_sink(&self, channel: &Channel) -> String {
        let sink = self.sink(channel);
        let head = format!("create trigger refuse before insert on {} for each row", channel.name());
        let trigger = match self.engine {
            None => format!("{head} when new.note = 'refuse' begin select raise(abort, 'no'); end"),
            Some(Engine::Postgres) => format!(
                "create function refuse() returns trigger language plpgsql as $$ begin raise 'no'; end $$;
                 {head} when (new.note = 'refuse') execute function refuse()"
            ),
            Some(Engine::Mariadb) => {
                format!("delimiter //\n{head} if new.note = 'refuse' then signal sqlstate '45000'; end if //")
            }
        };
        self.execute(channel, &trigger);
        sink
    }

    fn stored(&self, channel: &Channel) -> Vec<Message> {
        let table = channel.name();
        let select =
            |object, data| format!("select {object}('n', n, 'note', note, 'data', {data}) from {table}");
        match self.engine {
            Some(Engine::Postgres) => {
                from_lines(&self.execute(channel, &select("json_build_object", "data")))
            }
            Some(Engine::Mariadb) => from_lines(&self.execute(channel, &select("json_object", "data"))),
            None => {
                let connection = open_sqlite(channel);
                let mut query = connection.prepare(&select("json_object", "json(data)")).unwrap();
                let rows = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
                rows.map(|json| Message::parse(&json.unwrap())).collect()
            }
        }
    }
}

impl Server for Sql {
    fn needs_retry(&self) -> bool {
        true
    }

    fn restart(&self) {
        self.server.as_ref().unwrap().write().unwrap().restart();
    }
}
