//! The parser's state, and the loosest level of the grammar: pipes, commas, definitions and bindings.

use std::collections::HashMap;

use flyball_json::with_stack;

use super::lexer::{Token, next_token};
use super::{Binding, CompileError, CompileResult, Definition, Expr, Form, Parameter, Pattern, PatternStep};

/// How deeply expressions nest. Each `|` or `+` in a chain is one level.
pub(crate) const MAX_NESTING: usize = 10_000;

const KEYWORDS: &[&str] = &[
    "and", "as", "break", "catch", "def", "elif", "else", "end", "foreach", "if", "import", "include",
    "label", "module", "or", "reduce", "then", "try",
];

pub(crate) fn parse(source: &str) -> CompileResult<Expr<'_>> {
    let mut parser = Parser::new(source)?;
    let program = parser.query_or_identity()?;
    match parser.token {
        Token::End => Ok(program),
        Token::Symbol(closer @ (")" | "]" | "}")) => parser.fail(format!("this `{closer}` closes nothing")),
        _ => parser.expected("an operator such as `|` or `,`"),
    }
}

/// Parses the `def` with which `source` starts.
pub(crate) fn parse_definition(source: &str) -> CompileResult<Definition<'_>> {
    Parser::new(source)?.definition()
}

pub(super) struct Parser<'s> {
    pub source: &'s str,
    pub token: Token<'s>,
    pub start: usize,
    pub end: usize,
    /// Where each name was last called with each number of arguments.
    pub calls: HashMap<(&'s str, usize), usize>,
    /// Where the innermost open bracket is.
    pub opener: Option<usize>,
    nesting: usize,
}

impl<'s> Parser<'s> {
    fn new(source: &'s str) -> CompileResult<Self> {
        let (token, start, end) = next_token(source, 0)?;
        Ok(Self { source, token, start, end, calls: HashMap::new(), opener: None, nesting: 0 })
    }

    pub fn advance(&mut self) -> CompileResult<()> {
        (self.token, self.start, self.end) = next_token(self.source, self.end)?;
        Ok(())
    }

    /// Whether the token is this symbol or keyword.
    pub fn sees(&self, text: &str) -> bool {
        matches!(self.token, Token::Symbol(seen) | Token::Word(seen) if seen == text)
    }

    pub fn eat(&mut self, text: &str) -> CompileResult<bool> {
        if self.sees(text) { self.advance().map(|()| true) } else { Ok(false) }
    }

    pub fn expect(&mut self, text: &str) -> CompileResult<()> {
        if self.eat(text)? { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub fn fail<T>(&self, message: impl Into<String>) -> CompileResult<T> {
        Err(CompileError::new(self.start, message))
    }

    pub fn expected<T>(&self, what: &str) -> CompileResult<T> {
        let found = match (self.token, self.opener) {
            (Token::End, Some(at)) => return Err(CompileError::unclosed(at, self.source.as_bytes()[at])),
            (Token::End, None) => return self.fail(format!("expected {what}, but the expression ends")),
            (Token::Quote, _) => "a string".into(),
            _ => format!("`{}`", &self.source[self.start..self.end]),
        };
        let advice = match self.token {
            Token::Word("AND" | "OR") => "; write it in lower case",
            Token::Word("not") => "; write `… | not`",
            Token::Word("in" | "IN") => "; write `… | IN(1, 2)`",
            _ => "",
        };
        self.fail(format!("expected {what}, found {found}{advice}"))
    }

    /// Parses what stands between the bracket at hand and `closer`.
    pub fn bracketed<T>(
        &mut self,
        closer: &str,
        inside: impl FnOnce(&mut Self) -> CompileResult<T>,
    ) -> CompileResult<T> {
        let at = self.start;
        let outer = self.opener.replace(at);
        self.advance()?;
        let parsed = inside(self)?;
        if !self.sees(closer) && matches!(self.token, Token::Symbol(")" | "]" | "}")) {
            return Err(CompileError::unclosed(at, self.source.as_bytes()[at]));
        }
        self.expect(closer)?;
        self.opener = outer;
        Ok(parsed)
    }

    /// One or more items with `separator` between them.
    pub fn separated<T>(
        &mut self,
        separator: &str,
        mut item: impl FnMut(&mut Self) -> CompileResult<T>,
    ) -> CompileResult<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(separator)? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Every recursion of the parser passes through here.
    pub fn nested<T>(&mut self, level: impl FnOnce(&mut Self) -> CompileResult<T>) -> CompileResult<T> {
        if self.nesting == MAX_NESTING {
            return Err(CompileError::too_deep(self.start));
        }
        self.nesting += 1;
        let parsed = with_stack(|| level(self));
        self.nesting -= 1;
        parsed
    }

    pub fn is_keyword(word: &str) -> bool {
        KEYWORDS.contains(&word)
    }

    fn query_or_identity(&mut self) -> CompileResult<Expr<'s>> {
        if self.token == Token::End { Ok(Expr::new(self.start, Form::Identity)) } else { self.query() }
    }

    pub fn query(&mut self) -> CompileResult<Expr<'s>> {
        self.nested(|parser| {
            let at = parser.start;
            let mut branches = parser.separated(",", Self::branch)?;
            let left =
                if branches.len() == 1 { branches.remove(0) } else { Expr::new(at, Form::Comma(branches)) };
            Ok(if parser.eat("|")? { Expr::new(at, Form::Pipe(left, parser.query()?)) } else { left })
        })
    }

    /// What stands between commas. A definition, label or binding takes in all that follows it.
    fn branch(&mut self) -> CompileResult<Expr<'s>> {
        let at = self.start;
        let form = if self.sees("def") {
            Form::Define(self.definition()?, self.query_or_identity()?)
        } else if self.eat("label")? {
            let name = self.variable()?;
            self.expect("|")?;
            Form::Label(name, self.query()?)
        } else {
            let source = self.expression()?;
            if !self.sees("as") {
                return Ok(source);
            }
            let binding = self.binding(source)?;
            self.expect("|")?;
            Form::Bind { binding, body: self.query()? }
        };
        Ok(Expr::new(at, form))
    }

    pub fn variable(&mut self) -> CompileResult<&'s str> {
        let Token::Variable(name) = self.token else { return self.expected("a variable such as `$name`") };
        self.advance().map(|()| name)
    }

    fn name(&mut self) -> CompileResult<&'s str> {
        match self.token {
            Token::Word(name) if !Self::is_keyword(name) => self.advance().map(|()| name),
            _ => self.expected("a name"),
        }
    }

    fn definition(&mut self) -> CompileResult<Definition<'s>> {
        let at = self.start;
        self.expect("def")?;
        let name = self.name()?;
        let mut parameters = Vec::new();
        if self.sees("(") {
            parameters = self.bracketed(")", |parser| parser.separated(";", Self::parameter))?;
        }
        self.expect(":")?;
        let body = self.query()?;
        if !self.eat(";")? {
            return self.expected(&format!("`;` to end the definition of `{name}`"));
        }
        let is_called = |name, arity| self.calls.get(&(name, arity)).is_some_and(|&call| call > at);
        for parameter in &mut parameters {
            parameter.is_called = is_called(parameter.name, 0);
        }
        Ok(Definition { may_recurse: is_called(name, parameters.len()), name, parameters, body })
    }

    fn parameter(&mut self) -> CompileResult<Parameter<'s>> {
        let is_value = matches!(self.token, Token::Variable(_));
        let name = if is_value { self.variable()? } else { self.name()? };
        Ok(Parameter { name, is_value, is_called: false })
    }

    pub fn binding(&mut self, source: Expr<'s>) -> CompileResult<Binding<'s>> {
        self.expect("as")?;
        let patterns = self.separated("?//", |parser| {
            let mut steps = Vec::new();
            parser.pattern(None, &mut steps).map(|()| steps)
        })?;
        Ok(Binding { source, patterns })
    }

    fn pattern(&mut self, from: Option<(usize, Expr<'s>)>, steps: &mut Pattern<'s>) -> CompileResult<()> {
        let whole = steps.len();
        steps.push(PatternStep { from, name: None });
        self.nested(|parser| match parser.token {
            Token::Variable(_) => parser.variable().map(|name| steps[whole].name = Some(name)),
            Token::Symbol("[") => parser.bracketed("]", |parser| parser.item_patterns(whole, steps)),
            Token::Symbol("{") => parser.bracketed("}", |parser| {
                parser.separated(",", |parser| parser.field_pattern(whole, steps)).map(drop)
            }),
            _ => parser.expected("a pattern such as `$name`, `[$first]` or `{key: $value}`"),
        })
    }

    fn item_patterns(&mut self, whole: usize, steps: &mut Pattern<'s>) -> CompileResult<()> {
        let mut items = Vec::new();
        self.separated(",", |parser| {
            let position = Expr::literal(parser.start, items.len());
            items.push(steps.len());
            parser.pattern(Some((whole, position)), steps)
        })?;
        // jq takes the last item first, which shows in the error for a value that is not a list.
        if let [first, _, ..] = items[..] {
            let last = Expr::literal(self.start, items.len() - 1);
            steps.insert(first, PatternStep { from: Some((whole, last)), name: None });
            for step in &mut steps[first..] {
                if let Some((parent, _)) = &mut step.from
                    && *parent >= first
                {
                    *parent += 1;
                }
            }
        }
        Ok(())
    }

    fn field_pattern(&mut self, whole: usize, steps: &mut Pattern<'s>) -> CompileResult<()> {
        if let Token::Variable(name) = self.token {
            steps
                .push(PatternStep { from: Some((whole, Expr::literal(self.start, name))), name: Some(name) });
            let again = Expr::literal(self.start, name);
            self.advance()?;
            return if self.eat(":")? { self.pattern(Some((whole, again)), steps) } else { Ok(()) };
        }
        let key = self.key()?;
        self.expect(":")?;
        self.pattern(Some((whole, key)), steps)
    }
}

impl CompileError {
    pub(crate) fn too_deep(at: usize) -> Self {
        Self::new(
            at,
            format!("the expression is nested or chained deeper than the limit of {MAX_NESTING} levels"),
        )
    }
}
