//! The tightest level of the grammar: literals, calls, control forms and what is suffixed to them.

use flyball_json::Value;

use super::lexer::Token;
use super::parser::Parser;
use super::{CompileError, CompileResult, Expr, Form};
use crate::ops::parse_number;

impl<'s> Parser<'s> {
    pub fn term(&mut self) -> CompileResult<Expr<'s>> {
        let mut term = self.primary()?;
        loop {
            let at = self.start;
            let key = match self.token {
                Token::Field(name) => self.advance().map(|()| Some(Expr::literal(at, name)))?,
                Token::Symbol("[") => self.bracketed("]", Self::subscript)?,
                Token::Symbol(".") => {
                    self.advance()?;
                    match self.token {
                        Token::Symbol("[") => continue,
                        Token::Quote | Token::Format(_) => Some(self.string()?),
                        _ => return self.expected("a field's name right after `.`"),
                    }
                }
                Token::Symbol("?" | "?//") => {
                    self.question_mark()?;
                    term = Expr::new(at, Form::Try { body: term, handler: None });
                    continue;
                }
                _ => return Ok(term),
            };
            term = self.indexed(at, term, key)?;
        }
    }

    /// A `?` right after an index suppresses the errors of that index alone, and not of what it is applied
    /// to.
    fn indexed(&mut self, at: usize, target: Expr<'s>, key: Option<Expr<'s>>) -> CompileResult<Expr<'s>> {
        let optional = self.question_mark()?;
        Ok(match key {
            Some(key) => Expr::new(at, Form::Index { target, key, optional }),
            None => Expr::new(at, Form::Iterate { target, optional }),
        })
    }

    /// Outside a pattern, `?//` is `?` and then `//`.
    fn question_mark(&mut self) -> CompileResult<bool> {
        if self.sees("?//") {
            self.token = Token::Symbol("?");
            self.end = self.start + 1;
        }
        self.eat("?")
    }

    /// The inside of `[ ]` after a term: nothing, a key or a slice.
    fn subscript(&mut self) -> CompileResult<Option<Expr<'s>>> {
        let at = self.start;
        if self.sees("]") {
            return Ok(None);
        }
        let start = if self.sees(":") { None } else { Some(self.query()?) };
        if !self.eat(":")? {
            return Ok(start);
        }
        let end = if self.sees("]") && start.is_some() { None } else { Some(self.query()?) };
        let bound = |name: &str, bound: Option<_>| {
            (Expr::literal(at, name), bound.or_else(|| Some(Expr::literal(at, Value::Null))))
        };
        Ok(Some(Expr::new(at, Form::Object(vec![bound("start", start), bound("end", end)]))))
    }

    fn primary(&mut self) -> CompileResult<Expr<'s>> {
        let at = self.start;
        let form = match self.token {
            Token::Field(_) => Form::Identity,
            Token::Quote | Token::Format(_) => return self.string(),
            Token::Symbol("(") => return self.bracketed(")", Self::query),
            Token::Symbol(".") => {
                self.advance()?;
                if self.token == Token::Quote {
                    let key = self.string()?;
                    return self.indexed(at, Expr::new(at, Form::Identity), Some(key));
                }
                Form::Identity
            }
            Token::Symbol("..") => self.advance().map(|()| Form::Descend)?,
            Token::Symbol("-") => self.advance().and_then(|()| self.nested(Self::term)).map(Form::Negate)?,
            Token::Symbol("[") => Form::List(self.bracketed("]", |parser| {
                if parser.sees("]") { Ok(Expr::new(at, Form::Empty)) } else { parser.query() }
            })?),
            Token::Symbol("{") => Form::Object(self.bracketed("}", |parser| parser.nested(Self::entries))?),
            Token::Number(digits) => {
                self.advance()?;
                Form::Literal(parse_number(digits).expect("the lexer found a number").into())
            }
            Token::Variable(_) => return self.variable_term(),
            Token::Word("if") => self.nested(|parser| parser.conditional(at))?,
            Token::Word("try") => self.nested(Self::attempt)?,
            Token::Word("reduce" | "foreach") => self.nested(Self::fold)?,
            Token::Word("break") => self.advance().and_then(|()| self.variable()).map(Form::Break)?,
            Token::Word("import" | "include" | "module") => {
                return self.fail("modules are not supported; put each `def` at the start of the expression");
            }
            Token::Word(name) if !Self::is_keyword(name) => self.call(name)?,
            _ => return self.expected("an expression"),
        };
        Ok(Expr::new(at, form))
    }

    fn variable_term(&mut self) -> CompileResult<Expr<'s>> {
        let at = self.start;
        Ok(match self.variable()? {
            "__loc__" => {
                let line = 1 + self.source[..at].matches('\n').count();
                let location = [("file", "<top-level>".into()), ("line", line.into())];
                Expr::literal(at, Value::Object(location.into_iter().collect()))
            }
            name => Expr::new(at, Form::Variable(name)),
        })
    }

    fn call(&mut self, name: &'s str) -> CompileResult<Form<'s>> {
        let at = self.start;
        self.advance()?;
        let arguments = match name {
            _ if self.sees("(") => self.bracketed(")", |parser| parser.arguments(name))?,
            "null" => return Ok(Form::Literal(Value::Null)),
            "true" | "false" => return Ok(Form::Literal((name == "true").into())),
            _ => Vec::new(),
        };
        self.calls.insert((name, arguments.len()), at);
        Ok(Form::Call(name, arguments))
    }

    fn arguments(&mut self, name: &str) -> CompileResult<Vec<Expr<'s>>> {
        if self.sees(")") {
            return self.fail(format!("a call without arguments has no brackets; write `{name}`"));
        }
        self.separated(";", Self::query)
    }

    /// From an `if` or `elif` to the `end`.
    fn conditional(&mut self, if_at: usize) -> CompileResult<Form<'s>> {
        self.advance()?;
        let condition = self.query()?;
        self.expect("then")?;
        let then = self.query()?;
        let at = self.start;
        if self.sees("elif") {
            let otherwise = Expr::new(at, self.nested(|parser| parser.conditional(if_at))?);
            return Ok(Form::If { condition, then, otherwise });
        }
        let otherwise = if self.eat("else")? { self.query()? } else { Expr::new(at, Form::Identity) };
        if matches!(self.token, Token::End | Token::Symbol(")" | "]" | "}" | ";")) {
            return Err(CompileError::new(if_at, "this `if` is never closed; add `end`"));
        }
        self.expect("end")?;
        Ok(Form::If { condition, then, otherwise })
    }

    fn attempt(&mut self) -> CompileResult<Form<'s>> {
        self.advance()?;
        let body = self.term()?;
        let handler = if self.eat("catch")? { Some(self.term()?) } else { None };
        Ok(Form::Try { body, handler })
    }

    fn fold(&mut self) -> CompileResult<Form<'s>> {
        let is_foreach = self.sees("foreach");
        self.advance()?;
        let source = self.expression()?;
        let binding = self.binding(source)?;
        if !self.sees("(") {
            return self.expected("`(start; update)`");
        }
        self.bracketed(")", |parser| {
            let init = parser.query()?;
            parser.expect(";")?;
            let update = parser.query()?;
            let extract = match is_foreach {
                true if parser.eat(";")? => Some(parser.query()?),
                true => Some(Expr::new(parser.start, Form::Identity)),
                false => None,
            };
            Ok(Form::Fold { binding, init, update, extract })
        })
    }

    fn entries(&mut self) -> CompileResult<Vec<(Expr<'s>, Option<Expr<'s>>)>> {
        let mut entries = Vec::new();
        while !self.sees("}") {
            entries.push(self.entry()?);
            if !self.eat(",")? {
                break;
            }
        }
        Ok(entries)
    }

    fn entry(&mut self) -> CompileResult<(Expr<'s>, Option<Expr<'s>>)> {
        let first = self.token;
        let at = self.start;
        let key = if let Token::Variable(_) = first { self.variable_term()? } else { self.key()? };
        if self.eat(":")? {
            return Ok((key, Some(self.entry_value()?)));
        }
        match first {
            Token::Symbol("(") => self.expected("`:`"),
            _ if self.sees("=") => self.fail("write `:` between a key and its value"),
            Token::Variable(name) => Ok((Expr::literal(at, name), Some(key))),
            _ => Ok((key, None)),
        }
    }

    fn entry_value(&mut self) -> CompileResult<Expr<'s>> {
        let left = self.expression()?;
        Ok(if self.eat("|")? {
            Expr::new(left.at, Form::Pipe(left, self.nested(Self::entry_value)?))
        } else {
            left
        })
    }

    /// A key in an object or in a pattern.
    pub fn key(&mut self) -> CompileResult<Expr<'s>> {
        let at = self.start;
        match self.token {
            Token::Word(name) => self.advance().map(|()| Expr::literal(at, name)),
            Token::Quote | Token::Format(_) => self.string(),
            Token::Symbol("(") => self.bracketed(")", Self::query),
            Token::Field(name) => self.fail(format!(
                "a key has no dot; write `{name}`, or `(.{name})` to use that field's value as the key"
            )),
            _ => self.expected("a key: a name, a string or an expression in `( )`"),
        }
    }
}
