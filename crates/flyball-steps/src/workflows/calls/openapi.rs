//! Turns an operation of an OpenAPI 3 or Swagger 2 document into a request.

use flyball_engine::MessageError;
use flyball_json::{Object, Value};
use flyball_workflow::encode_for_url;
use flyball_yaml::{Document, Verbatim, closest};
use reqwest::{Request, Url};

use super::http::{misconfigured, request};

const FORM: &str = "application/x-www-form-urlencoded";
const LONGEST_CHAIN_OF_REFERENCES: usize = 16;

#[derive(Clone)]
pub(super) struct Api {
    pub document: Value,
    /// Where the document is from, which is what its relative addresses start from.
    pub address: Option<Url>,
}

struct Operation<'a> {
    path: &'a str,
    method: &'a str,
    /// What the methods of its path share.
    item: &'a Value,
    own: &'a Value,
}

fn fields(value: Option<&Value>) -> impl Iterator<Item = (&str, &Value)> {
    let object = if let Some(Value::Object(object)) = value { Some(object) } else { None };
    object.into_iter().flat_map(Object::iter).map(|(key, value)| (key.as_str(), value))
}

fn text<'a>(value: &'a Value, key: &str) -> Option<&'a str> {
    value.field(key)?.as_str()
}

fn joined(value: &Value, separator: &str) -> String {
    value.items().iter().map(Value::to_text).collect::<Vec<_>>().join(separator)
}

impl Api {
    pub fn parse(written: &str, address: Url) -> Result<Self, MessageError> {
        let as_yaml = |_| {
            let document = Document::parse("the OpenAPI document", written).map_err(misconfigured)?;
            document.root().to_value(&Verbatim).map_err(misconfigured)
        };
        Ok(Self { document: written.parse().or_else(as_yaml)?, address: Some(address) })
    }

    pub fn request(&self, id: &str, given: &Object) -> Result<Request, MessageError> {
        let operation = self.operation(id)?;
        let (mut left, mut path) = (given.clone(), operation.path.to_string());
        let (mut headers, mut query, mut form, mut cookies, mut body) =
            (Object::new(), Object::new(), Object::new(), Vec::new(), None);
        let mut takes_body = operation.own.field("requestBody").is_some();
        let declared =
            [operation.own, operation.item].into_iter().filter_map(|owner| owner.field("parameters"));
        for parameter in declared.flat_map(Value::items).map(|parameter| self.resolved(parameter)) {
            let (name, place) =
                (text(parameter, "name").unwrap_or_default(), text(parameter, "in").unwrap_or_default());
            takes_body |= place == "body";
            let is_needed = place == "path"
                || (place != "body" && parameter.field("required").is_some_and(Value::is_truthy));
            match (left.remove(&name.into()), place) {
                (None, _) if is_needed && given.get(&name.into()).is_none() => {
                    return Err(MessageError::new(
                        "validation",
                        400,
                        format_args!("`{id}` needs the parameter `{name}`"),
                    ));
                }
                (None, _) => {}
                (Some(value), "path") => path = path.replace(&format!("{{{name}}}"), &encoded(&value)?),
                (Some(value), "query") => query.insert(name.into(), self.for_query(parameter, value)),
                (Some(value), "header") => headers.insert(name.into(), joined(&value, ",").into()),
                (Some(value), "cookie") => cookies.push(format!("{name}={}", encoded(&value)?)),
                (Some(value), "formData") => form.insert(name.into(), value),
                (Some(value), _) => body = Some(value),
            }
        }
        if let Some(name) = left.keys().next().filter(|_| !takes_body || body.is_some()) {
            return Err(MessageError::new(
                "validation",
                400,
                format_args!("`{id}` has no parameter `{name}`"),
            ));
        }
        let content =
            operation.own.field("requestBody").and_then(|body| self.resolved(body).field("content"));
        if !form.is_empty() || (fields(content).count() == 1 && fields(content).any(|(kind, _)| kind == FORM))
        {
            headers.insert("content-type".into(), FORM.into());
        }
        if !cookies.is_empty() {
            headers.insert("cookie".into(), cookies.join("; ").into());
        }
        let whole = left.get(&"body".into()).filter(|_| left.len() == 1).cloned();
        let body =
            body.or(whole).or([left, form].into_iter().find(|fields| !fields.is_empty()).map(Value::from));
        let url = format!("{}{path}", self.server(&operation)?.trim_end_matches('/'));
        request(&operation.method.to_uppercase(), &url, &headers, &query, body.as_ref())
    }

    fn operation(&self, id: &str) -> Result<Operation<'_>, MessageError> {
        let all = || {
            let items = fields(self.document.field("paths")).map(|(path, item)| (path, self.resolved(item)));
            items.flat_map(|(path, item)| {
                fields(Some(item)).map(move |(method, own)| Operation { path, method, item, own })
            })
        };
        all().find(|operation| text(operation.own, "operationId") == Some(id)).ok_or_else(|| {
            let meant = closest(id, all().filter_map(|operation| text(operation.own, "operationId")));
            let advice = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            misconfigured(format_args!("the OpenAPI document has no operation `{id}`{advice}"))
        })
    }

    /// Follows `$ref` within the document.
    fn resolved<'a>(&'a self, value: &'a Value) -> &'a Value {
        let target = |value: &&'a Value| {
            let mut steps = text(value, "$ref")?.strip_prefix("#/")?.split('/');
            steps.try_fold(&self.document, |owner, step| {
                owner.field(&step.replace("~1", "/").replace("~0", "~"))
            })
        };
        std::iter::successors(Some(value), target).take(LONGEST_CHAIN_OF_REFERENCES).last().unwrap_or(value)
    }

    /// A list stays one if its items are to be sent one by one.
    fn for_query(&self, parameter: &Value, value: Value) -> Value {
        let is_swagger = self.document.field("swagger").is_some();
        let separator = match text(parameter, "collectionFormat").or(text(parameter, "style")) {
            Some("multi") => return value,
            Some("ssv" | "spaceDelimited") => " ",
            Some("pipes" | "pipeDelimited") => "|",
            Some("tsv") => "\t",
            _ if is_swagger || parameter.field("explode").is_some_and(|explode| !explode.is_truthy()) => ",",
            _ => return value,
        };
        joined(&value, separator).into()
    }

    fn server(&self, operation: &Operation<'_>) -> Result<String, MessageError> {
        let owners = [operation.own, operation.item, &self.document];
        let written = match owners.into_iter().find_map(|owner| owner.field("servers")?.items().first()) {
            Some(server) => fields(server.field("variables")).fold(
                text(server, "url").unwrap_or("/").into(),
                |url: String, (name, variable)| {
                    url.replace(
                        &format!("{{{name}}}"),
                        &variable.field("default").map(Value::to_text).unwrap_or_default(),
                    )
                },
            ),
            None => {
                let base = text(&self.document, "basePath").unwrap_or("/");
                text(&self.document, "host")
                    .map_or(base.into(), |host| format!("{}://{host}{base}", self.scheme()))
            }
        };
        let url = Url::options().base_url(self.address.as_ref()).parse(&written);
        Ok(url.map_err(|_| misconfigured("the OpenAPI document names no server"))?.into())
    }

    /// That of the document's own address, if the API offers it.
    fn scheme(&self) -> &str {
        let offered = Vec::from_iter(
            self.document.field("schemes").into_iter().flat_map(Value::items).filter_map(Value::as_str),
        );
        let liked = self.address.iter().map(Url::scheme).chain(["https"]);
        liked.into_iter().find(|scheme| offered.is_empty() || offered.contains(scheme)).unwrap_or("http")
    }
}

fn encoded(value: &Value) -> Result<String, MessageError> {
    let parts =
        value.items().iter().map(|item| encode_for_url(&item.to_text())).collect::<Result<Vec<_>, _>>();
    parts
        .map(|parts| parts.join(","))
        .map_err(|_| MessageError::new("expression", 400, "`.` and `..` cannot be a part of a URL"))
}
