//! Flyball's sources, sinks and calls.
//!
//! A connector is one folder here, one cargo feature, and one line in the list below. No connector uses another.
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

use flyball_component::Registry;

/// Each line has a connector's folder, its feature, and its verbs, which a build without the feature names in its errors.
macro_rules! connectors {
    ($($folder:ident, $feature:literal, $verbs:expr;)*) => {
        $(#[cfg(feature = $feature)] pub mod $folder;)*

        /// Adds the verbs of the connectors in this build.
        pub fn register(registry: &mut Registry) {
            $(
                #[cfg(feature = $feature)]
                $folder::register(registry);
                #[cfg(not(feature = $feature))]
                registry.omit($feature, &$verbs);
            )*
        }

        /// The feature and the verbs of each connector, whether or not it is in this build.
        pub const CONNECTORS: &[(&str, &[&str])] = &[$(($feature, &$verbs)),*];
    };
}

connectors! {
    file, "file", ["read_file", "write_file"];
    sql, "sql", ["read_sql", "call_sql", "write_sql"];
    http, "http", ["read_http", "call_http", "reply"];
    exec, "exec", ["run"];
    nats, "nats", ["read_nats", "write_nats"];
    amqp, "amqp", ["read_amqp", "write_amqp"];
    mqtt, "mqtt", ["read_mqtt", "write_mqtt"];
    mail, "mail", ["send_mail"];
}
