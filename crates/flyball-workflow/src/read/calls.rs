//! `call`.

use flyball_jq::Program;
use flyball_json::Value;
use flyball_yaml::{ConfigError, Node, Scalar, Verbatim};

use super::Reader;
use super::data_flow::{endpoint_of, local_name};
use super::mapping::Mapping;
use crate::definition::{Endpoint, HttpOptions, Kind, Request, Resource};
use crate::expression::Template;

const UNSUPPORTED: [&str; 4] = ["grpc", "asyncapi", "a2a", "mcp"];
const SCHEMES: &[&str] = &["basic", "bearer", "oauth2", "use"];
const OAUTH_KEYS: &[&str] =
    &["authority", "grant", "client", "endpoints", "request", "scopes", "audiences", "issuers", "use"];

/// Whether other branches may run while the task waits.
pub(super) fn yields(task: Mapping<'_>) -> Result<bool, ConfigError> {
    let written = task.get("metadata").and_then(|metadata| metadata.get("yield"));
    written.map_or(Ok(true), |node| node.read("`yield`", &Verbatim))
}

impl Reader<'_> {
    pub(super) fn call(&mut self, task: Mapping<'_>) -> Result<Kind, ConfigError> {
        let name: Scalar = task.need("call")?.read("`call`", &Verbatim)?;
        let request = match name.text() {
            "http" => self.http(task.need("with")?)?,
            "openapi" => self.openapi(task.need("with")?)?,
            kind if UNSUPPORTED.contains(&kind) || kind.contains(['@', ':']) => {
                let advice = "use `http`, `openapi` or a function under `use.functions`";
                return Err(name.error(format_args!("`call: {kind}` is not supported; {advice}")));
            }
            _ => {
                let (index, _) = self.component("functions", &name)?;
                return Ok(Kind::Function {
                    index,
                    arguments: task.with("with", |node| self.template(node))?,
                });
            }
        };
        Ok(Kind::Call { request: request.into(), is_awaited: true, yields: yields(task)? })
    }

    fn http(&self, node: &Node) -> Result<Request, ConfigError> {
        let keys = ["method", "endpoint", "headers", "body", "query", "output", "redirect"];
        let with = Mapping::new(node, "an HTTP call", &keys)?;
        Ok(Request::Http {
            method: self.template(with.need("method")?)?,
            endpoint: self.endpoint(with.need("endpoint")?)?,
            headers: self.optional(with, "headers")?,
            query: self.optional(with, "query")?,
            body: with.with("body", |node| self.template(node))?,
            options: options(with)?,
        })
    }

    fn openapi(&mut self, node: &Node) -> Result<Request, ConfigError> {
        let keys = ["document", "operationId", "parameters", "authentication", "output", "redirect"];
        let with = Mapping::new(node, "an OpenAPI call", &keys)?;
        let document = with.need("document")?;
        Ok(Request::OpenApi {
            document: match local_name(document) {
                Ok(_) => Resource::Local(self.local_value(document)?),
                Err(_) => Resource::Remote(self.endpoint(endpoint_of(document)?)?),
            },
            operation: with.text("operationId")?,
            parameters: self.optional(with, "parameters")?,
            authentication: with.with("authentication", |node| self.authentication(node, true))?,
            options: options(with)?,
        })
    }

    fn endpoint(&self, node: &Node) -> Result<Endpoint, ConfigError> {
        let (uri, authentication) = if node.scalar().is_some() {
            (node, None)
        } else {
            let endpoint = Mapping::new(node, "`endpoint`", &["uri", "authentication"])?;
            (endpoint.need("uri")?, endpoint.with("authentication", |node| self.authentication(node, true))?)
        };
        match self.template(uri)? {
            Template::Plain(text) if !text.to_text().to_ascii_lowercase().starts_with("http") => {
                Err(uri.error("this must start with `http://` or `https://`, or be one `${ }`"))
            }
            Template::Plain(text) if text.to_text().contains("${") => Err(uri.error(
                "an expression must be all of a URI; inside one, write `{name}` for a field of the input",
            )),
            uri => Ok(Endpoint { uri, authentication }),
        }
    }

    fn authentication(&self, node: &Node, may_refer: bool) -> Result<Template, ConfigError> {
        let referred = |name: &Node| {
            let (_, policy) = self.component("authentications", &name.read("`use`", &Verbatim)?)?;
            self.authentication(policy, false)
        };
        if may_refer && node.scalar().is_some() {
            return referred(node);
        }
        let policy = Mapping::new(node, "`authentication`", &[SCHEMES, &["digest", "oidc"]].concat())?;
        policy.refuse(&["digest", "oidc"], "use `basic`, `bearer` or `oauth2`")?;
        let (scheme, settings) = policy.one_of(if may_refer { SCHEMES } else { &SCHEMES[..3] })?;
        let (keys, needed): (&[&str], &[&str]) = match scheme {
            "use" => return referred(settings),
            "basic" => (&["username", "password", "use"], &["username", "password"]),
            "bearer" => (&["token", "use"], &["token"]),
            _ => (OAUTH_KEYS, &["authority", "client"]),
        };
        let settings = Mapping::new(settings, "this scheme", keys)?;
        if let Some(grant) =
            settings.setting::<String>("grant")?.filter(|grant| grant != "client_credentials")
        {
            return Err(settings
                .node
                .error(format_args!("the grant `{grant}` is not supported; use `client_credentials`")));
        }
        let template = match settings.setting::<String>("use")? {
            Some(name) => self.secret(&name).map_err(|error| settings.node.error(error))?,
            None => {
                needed.iter().try_for_each(|key| settings.need(key).map(drop))?;
                self.template(&settings.node.without("issuers"))?
            }
        };
        Ok(Template::Map(vec![(scheme.into(), template)]))
    }

    fn secret(&self, name: &str) -> Result<Template, flyball_jq::CompileError> {
        let mut expression = self.compile(&format!("$secrets[{}]", Value::from(name)), Program::compile)?;
        expression.missing_secret = self.secrets.field(name).is_none().then(|| name.into());
        Ok(Template::Expression(expression.into()))
    }
}

fn options(with: Mapping<'_>) -> Result<HttpOptions, ConfigError> {
    Ok(HttpOptions {
        output: with.setting("output")?.unwrap_or_default(),
        redirect: with.setting("redirect")?.unwrap_or_default(),
    })
}
