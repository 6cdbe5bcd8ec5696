//! Infix operators, by precedence climbing.

use super::lexer::Token;
use super::parser::Parser;
use super::{CompileResult, Expr, Form, Infix};
use crate::ops::{Comparison, Operator};

impl Infix {
    fn of(token: Token<'_>) -> Option<Self> {
        let (Token::Symbol(text) | Token::Word(text)) = token else { return None };
        Some(match text {
            "//" => Self::Alternative,
            "=" => Self::Assign,
            "|=" => Self::Update,
            "//=" => Self::UpdateIfUnset,
            "or" => Self::Or,
            "and" => Self::And,
            "==" => Self::Compare(Comparison::Equal),
            "!=" => Self::Compare(Comparison::Unequal),
            "<" => Self::Compare(Comparison::Less),
            "<=" => Self::Compare(Comparison::AtMost),
            ">" => Self::Compare(Comparison::Greater),
            ">=" => Self::Compare(Comparison::AtLeast),
            _ => match text.strip_suffix('=') {
                Some(symbol) => Self::UpdateWith(arithmetic(symbol)?),
                None => Self::Arithmetic(arithmetic(text)?),
            },
        })
    }

    fn precedence(self) -> u8 {
        match self {
            Self::Alternative => 0,
            Self::Assign | Self::Update | Self::UpdateWith(_) | Self::UpdateIfUnset => 1,
            Self::Or => 2,
            Self::And => 3,
            Self::Compare(_) => 4,
            Self::Arithmetic(Operator::Add | Operator::Subtract) => 5,
            Self::Arithmetic(_) => 6,
        }
    }

    /// What to write instead, for an operator that cannot follow one of its own kind.
    fn advice_on_chaining(self) -> Option<&'static str> {
        match self {
            Self::Compare(_) => Some("comparisons cannot be chained; join them with `and`"),
            _ if self.precedence() == Self::Assign.precedence() => {
                Some("assignments cannot be chained; join them with `|`, or write `==` to compare")
            }
            _ => None,
        }
    }
}

fn arithmetic(symbol: &str) -> Option<Operator> {
    Some(match symbol {
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        "/" => Operator::Divide,
        "%" => Operator::Remainder,
        _ => return None,
    })
}

impl<'s> Parser<'s> {
    /// Terms and the operators between them, up to a `,`, `|` or `as`.
    pub fn expression(&mut self) -> CompileResult<Expr<'s>> {
        self.operators(0)
    }

    fn operators(&mut self, loosest: u8) -> CompileResult<Expr<'s>> {
        let mut left = self.term()?;
        while let Some(infix) = Infix::of(self.token).filter(|infix| infix.precedence() >= loosest) {
            let at = self.start;
            self.advance()?;
            let tighter = infix.precedence() + u8::from(infix != Infix::Alternative);
            let right = self.nested(|parser| parser.operators(tighter))?;
            let next = Infix::of(self.token).filter(|next| next.precedence() == infix.precedence());
            if let Some(advice) = next.and_then(Infix::advice_on_chaining) {
                return self.fail(advice);
            }
            left = Expr::new(at, Form::Binary(infix, left, right));
        }
        Ok(left)
    }
}
