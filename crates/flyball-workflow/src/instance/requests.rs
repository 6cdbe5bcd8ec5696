//! Works out the call of a task.

use flyball_json::{Object, Value};

use super::scope::TaskScope;
use crate::call::expand_uri;
use crate::definition::{Command, Endpoint, HttpOptions, Kind, Request, Resource};
use crate::expression::Template;
use crate::{Action, Call, Exchange, OpenApiDocument, Problem, Program};

impl TaskScope<'_> {
    pub fn call(&self) -> Result<Call, Problem> {
        let task = &self.workflow.tasks[self.frame().task];
        let Kind::Call { request, .. } = &task.kind else { unreachable!("the task is a call") };
        let id = format!("{:016x}{:016x}", self.instance.seed, self.frame().key);
        Ok(Call {
            id,
            task: task.pointer.clone(),
            has_timeout: task.timeout.is_some(),
            action: self.action(request)?,
        })
    }

    fn action(&self, request: &Request) -> Result<Action, Problem> {
        Ok(match request {
            Request::Http { method, endpoint, headers, query, body, options } => Action::Http {
                method: self.value(method)?.to_text().to_uppercase(),
                url: self.url(endpoint)?,
                headers: self.mapping("headers", headers)?,
                query: self.mapping("query", query)?,
                body: self.optional(body)?,
                exchange: self.exchange(&endpoint.authentication, options)?,
            },
            Request::OpenApi { document, operation, parameters, authentication, options } => {
                Action::OpenApi {
                    document: match document {
                        Resource::Local(content) => OpenApiDocument::Local(content.clone()),
                        Resource::Remote(at) => {
                            OpenApiDocument::Remote(self.url(at)?, self.optional(&at.authentication)?)
                        }
                    },
                    operation: operation.clone(),
                    parameters: self.mapping("parameters", parameters)?,
                    exchange: self.exchange(authentication, options)?,
                }
            }
            Request::Program { command, arguments, stdin, environment, output } => Action::Program(Program {
                words: self.words(command, arguments)?,
                stdin: self.optional(stdin)?,
                environment: self.mapping("environment", environment)?,
                output: *output,
            }),
        })
    }

    fn words(&self, command: &Command, arguments: &Template) -> Result<Vec<String>, Problem> {
        let arguments = match self.value(arguments)? {
            Value::Null => Vec::new(),
            given => given.items().iter().map(|argument| argument.to_text().into()).collect(),
        };
        let first_words = match command {
            Command::Words(words) => words.clone(),
            Command::Shell(command) => {
                let mut script = self.value(command)?.to_text().trim_end().to_string();
                // A bare command, such as `echo`, has no other way to get them.
                if !arguments.is_empty() && !script.contains(['$', '\n']) {
                    script += r#" "$@""#;
                }
                vec!["sh".into(), "-c".into(), script, "sh".into()]
            }
        };
        Ok([first_words, arguments].concat())
    }

    fn url(&self, endpoint: &Endpoint) -> Result<String, Problem> {
        match &endpoint.uri {
            Template::Plain(template) => expand_uri(&template.to_text(), self.frame().input()),
            computed => Ok(self.value(computed)?.to_text().into()),
        }
    }

    fn exchange(
        &self,
        authentication: &Option<Template>,
        &HttpOptions { output, redirect }: &HttpOptions,
    ) -> Result<Exchange, Problem> {
        Ok(Exchange { authentication: self.optional(authentication)?, output, redirect })
    }

    fn optional(&self, template: &Option<Template>) -> Result<Option<Value>, Problem> {
        template.as_ref().map(|template| self.value(template)).transpose()
    }

    /// Without the fields that are null.
    fn mapping(&self, key: &str, template: &Template) -> Result<Object, Problem> {
        match self.value(template)? {
            Value::Null => Ok(Object::new()),
            Value::Object(mut fields) => {
                fields.retain(|_, value| !matches!(value, Value::Null));
                Ok(fields)
            }
            other => {
                Err(Problem::expression(format_args!("`{key}` must be a mapping, not {}", other.type_name())))
            }
        }
    }
}
