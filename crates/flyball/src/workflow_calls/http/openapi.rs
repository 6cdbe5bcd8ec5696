//! Turns an operation of an OpenAPI 3 or Swagger 2 document into a request.

use std::fmt::Display;

use flyball_connectors::http::client::Request;
use flyball_engine::MessageError;
use flyball_json::{Object, Value};
use flyball_workflow::encode_for_url;
use flyball_yaml::{Document, Verbatim, closest};
use url::Url;

use super::request::{build_request, configuration_error};

const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART_FORM: &str = "multipart/form-data";
const MAX_REFERENCE_CHAIN: usize = 16;

#[derive(Clone)]
pub(super) struct Api {
    document: Value,
    /// Where the document is from, which is what its relative addresses start from.
    address: Option<Url>,
}

struct Operation<'a> {
    path: &'a str,
    method: &'a str,
    /// What the methods of its path share.
    path_item: &'a Value,
    definition: &'a Value,
}

/// A call's arguments, sorted by where in the request they go.
#[derive(Default)]
struct Arguments {
    path: String,
    headers: Object,
    query: Object,
    form: Object,
    cookies: Vec<String>,
    body: Option<Value>,
    /// Those that are not parameters of the operation, and so are fields of its body.
    undeclared: Object,
}

impl Api {
    pub fn local(document: Value) -> Self {
        Self { document, address: None }
    }

    /// `text` is JSON or YAML.
    pub fn parse(text: &str, address: Url) -> Result<Self, MessageError> {
        let document = match text.parse() {
            Ok(document) => document,
            Err(_) => {
                let yaml = Document::parse("the OpenAPI document", text).map_err(configuration_error)?;
                yaml.root().to_value(&Verbatim).map_err(configuration_error)?
            }
        };
        Ok(Self { document, address: Some(address) })
    }

    pub fn request(&self, id: &str, given: &Object) -> Result<Request, MessageError> {
        let operation = self.operation(id)?;
        let Arguments { path, mut headers, query, form, cookies, body, undeclared } =
            self.sort_arguments(id, &operation, given)?;
        if let Some(form_type) = self.form_type(&operation).or((!form.is_empty()).then_some(FORM)) {
            headers.insert("content-type".into(), form_type.into());
        }
        if !cookies.is_empty() {
            headers.insert("cookie".into(), cookies.join("; ").into());
        }
        let body = body.or_else(|| implied_body(undeclared, form));
        let url = format!("{}{path}", self.server(&operation)?.trim_end_matches('/'));
        build_request(&operation.method.to_uppercase(), &url, &headers, &query, body.as_ref())
    }

    fn sort_arguments(
        &self,
        id: &str,
        operation: &Operation<'_>,
        given: &Object,
    ) -> Result<Arguments, MessageError> {
        let mut sorted =
            Arguments { path: operation.path.into(), undeclared: given.clone(), ..Arguments::default() };
        let mut takes_body = operation.definition.field("requestBody").is_some();
        let lists = [operation.definition, operation.path_item].map(|owner| owner.field("parameters"));
        for parameter in lists.into_iter().flatten().flat_map(Value::items) {
            let parameter = self.resolve(parameter);
            let name = text(parameter, "name").unwrap_or_default();
            let location = text(parameter, "in").unwrap_or_default();
            takes_body |= location == "body";
            let Some(value) = sorted.undeclared.remove(&name.into()) else {
                if is_required(parameter, location) && given.get(&name.into()).is_none() {
                    return Err(validation_error(format_args!("`{id}` needs the parameter `{name}`")));
                }
                continue;
            };
            match location {
                "path" => sorted.path = sorted.path.replace(&format!("{{{name}}}"), &encoded(&value)?),
                "query" => sorted.query.insert(name.into(), self.query_value(parameter, value)),
                "header" => sorted.headers.insert(name.into(), joined(&value, ",").into()),
                "cookie" => sorted.cookies.push(format!("{name}={}", encoded(&value)?)),
                "formData" => sorted.form.insert(name.into(), value),
                _ => sorted.body = Some(value),
            }
        }
        let takes_undeclared = takes_body && sorted.body.is_none();
        if !takes_undeclared && let Some(name) = sorted.undeclared.keys().next() {
            return Err(validation_error(format_args!("`{id}` has no parameter `{name}`")));
        }
        Ok(sorted)
    }

    /// The type of its body, if it takes only forms.
    fn form_type(&self, operation: &Operation<'_>) -> Option<&'static str> {
        let content =
            operation.definition.field("requestBody").and_then(|body| self.resolve(body).field("content"));
        let consumes = operation.definition.field("consumes").map_or(&[][..], Value::items);
        let mut types = Vec::from_iter(fields(content).map(|(media_type, _)| media_type));
        types.extend(consumes.iter().filter_map(Value::as_str));
        if !types.iter().all(|media_type| [FORM, MULTIPART_FORM].contains(media_type)) {
            return None;
        }
        [FORM, MULTIPART_FORM].into_iter().find(|form_type| types.contains(form_type))
    }

    fn operations(&self) -> impl Iterator<Item = Operation<'_>> {
        fields(self.document.field("paths")).flat_map(|(path, path_item)| {
            let path_item = self.resolve(path_item);
            fields(Some(path_item)).map(move |(method, definition)| Operation {
                path,
                method,
                path_item,
                definition,
            })
        })
    }

    fn operation(&self, id: &str) -> Result<Operation<'_>, MessageError> {
        self.operations().find(|operation| operation.id() == Some(id)).ok_or_else(|| {
            let meant = closest(id, self.operations().filter_map(|operation| operation.id()));
            let advice = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            configuration_error(format_args!("the OpenAPI document has no operation `{id}`{advice}"))
        })
    }

    /// Follows `$ref` within the document.
    fn resolve<'a>(&'a self, mut value: &'a Value) -> &'a Value {
        for _ in 1..MAX_REFERENCE_CHAIN {
            let Some(target) = self.reference_target(value) else { break };
            value = target;
        }
        value
    }

    fn reference_target(&self, value: &Value) -> Option<&Value> {
        let mut target = &self.document;
        for segment in text(value, "$ref")?.strip_prefix("#/")?.split('/') {
            target = target.field(&segment.replace("~1", "/").replace("~0", "~"))?;
        }
        Some(target)
    }

    /// A list stays one if its items are to be sent one by one.
    fn query_value(&self, parameter: &Value, value: Value) -> Value {
        let is_swagger = self.document.field("swagger").is_some();
        let is_exploded = !is_swagger && parameter.field("explode").is_none_or(Value::is_truthy);
        let separator = match text(parameter, "collectionFormat").or(text(parameter, "style")) {
            Some("multi") => return value,
            Some("ssv" | "spaceDelimited") => " ",
            Some("pipes" | "pipeDelimited") => "|",
            Some("tsv") => "\t",
            _ if is_exploded => return value,
            _ => ",",
        };
        joined(&value, separator).into()
    }

    fn server(&self, operation: &Operation<'_>) -> Result<String, MessageError> {
        let owners = [operation.definition, operation.path_item, &self.document];
        let address = match owners.into_iter().find_map(|owner| owner.field("servers")?.items().first()) {
            Some(server) => server_address(server),
            None => self.swagger_address(),
        };
        match Url::options().base_url(self.address.as_ref()).parse(&address) {
            Ok(url) => Ok(url.into()),
            Err(_) => Err(configuration_error("the OpenAPI document names no server")),
        }
    }

    fn swagger_address(&self) -> String {
        let base = text(&self.document, "basePath").unwrap_or("/");
        match text(&self.document, "host") {
            Some(host) => format!("{}://{host}{base}", self.swagger_scheme()),
            None => base.into(),
        }
    }

    /// That of the document's own address, if the API offers it.
    fn swagger_scheme(&self) -> &str {
        let schemes = self.document.field("schemes").map_or(&[][..], Value::items);
        let offered: Vec<_> = schemes.iter().filter_map(Value::as_str).collect();
        let mut preferred = self.address.iter().map(Url::scheme).chain(["https"]);
        preferred.find(|scheme| offered.is_empty() || offered.contains(scheme)).unwrap_or("http")
    }
}

impl<'a> Operation<'a> {
    fn id(&self) -> Option<&'a str> {
        text(self.definition, "operationId")
    }
}

fn is_required(parameter: &Value, location: &str) -> bool {
    match location {
        "path" => true,
        "body" => false,
        _ => parameter.field("required").is_some_and(Value::is_truthy),
    }
}

/// The body of a request to which no parameter gives one.
fn implied_body(undeclared: Object, form: Object) -> Option<Value> {
    if undeclared.len() == 1
        && let Some(whole) = undeclared.get(&"body".into())
    {
        return Some(whole.clone());
    }
    [undeclared, form].into_iter().find(|fields| !fields.is_empty()).map(Value::from)
}

/// The URL of an entry of `servers`, with the defaults of its variables.
fn server_address(server: &Value) -> String {
    let mut url = text(server, "url").unwrap_or("/").to_string();
    for (name, variable) in fields(server.field("variables")) {
        let default = variable.field("default").map(Value::to_text).unwrap_or_default();
        url = url.replace(&format!("{{{name}}}"), &default);
    }
    url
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

fn encoded(value: &Value) -> Result<String, MessageError> {
    let parts: Result<Vec<_>, _> = value.items().iter().map(|item| encode_for_url(&item.to_text())).collect();
    match parts {
        Ok(parts) => Ok(parts.join(",")),
        Err(_) => Err(MessageError::new("expression", 400, "`.` and `..` cannot be a part of a URL")),
    }
}

fn validation_error(reason: impl Display) -> MessageError {
    MessageError::new("validation", 400, reason)
}
