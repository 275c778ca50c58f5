//! A template's syntax tree, and how it is read.

mod expressions;
mod lexer;
mod literals;
mod parser;
mod scopes;
mod statements;
mod targets;

use super::python::{Comparison, Operator};

pub(crate) struct Template {
    pub(crate) body: Block,
    /// The spelling of each [`Name`].
    pub(crate) names: Vec<String>,
    /// For each scope, the names that start undefined in it, even if the chat has such a variable.
    pub(crate) hidden: Vec<Vec<Name>>,
}

/// A variable, as an index of [`Template::names`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Name(pub(crate) usize);

impl Name {
    pub(crate) const LOOP: Self = Self(0);
    pub(crate) const CALLER: Self = Self(1);
    pub(crate) const VARARGS: Self = Self(2);
    pub(crate) const KWARGS: Self = Self(3);
    const PREDEFINED: [&str; 4] = ["loop", "caller", "varargs", "kwargs"];
}

/// Statements with variables of their own.
pub(crate) struct Block {
    /// An index of [`Template::hidden`].
    pub(crate) scope: usize,
    pub(crate) statements: Vec<Statement>,
}

pub(crate) struct Statement {
    pub(crate) line: usize,
    pub(crate) action: Action,
}

pub(crate) enum Action {
    Text(String),
    Print(Expression),
    If {
        branches: Vec<Branch>,
        otherwise: Vec<Statement>,
    },
    For(Box<For>),
    Break,
    Continue,
    Set {
        target: Target,
        value: Expression,
    },
    SetBlock {
        target: Target,
        body: Block,
        filters: Vec<Step>,
    },
    FilterBlock {
        body: Block,
        filters: Vec<Step>,
    },
    With {
        bindings: Vec<(Target, Expression)>,
        body: Block,
    },
    Macro {
        name: Name,
        definition: Box<Macro>,
    },
    CallBlock {
        callee: Expression,
        arguments: Box<ArgumentList>,
        caller: Box<Macro>,
    },
    /// transformers' mark around the model's own text. It runs as a macro does.
    Generation(Box<Macro>),
}

pub(crate) struct Branch {
    pub(crate) condition: Expression,
    pub(crate) body: Vec<Statement>,
}

pub(crate) struct For {
    pub(crate) target: Target,
    pub(crate) items: Expression,
    pub(crate) condition: Option<Expression>,
    pub(crate) is_recursive: bool,
    pub(crate) body: Block,
    pub(crate) otherwise: Option<Block>,
}

pub(crate) struct Macro {
    pub(crate) parameters: Vec<Parameter>,
    /// Those of `caller`, `varargs` and `kwargs` that the body reads. It accepts only these.
    pub(crate) implicit: Vec<Name>,
    pub(crate) body: Block,
}

pub(crate) struct Parameter {
    pub(crate) name: Name,
    pub(crate) default: Option<Expression>,
}

/// What is assigned to.
pub(crate) enum Target {
    Variable(Name),
    Attribute { namespace: Name, attribute: String },
    Tuple(Vec<Target>),
}

pub(crate) enum Expression {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    Variable(Name),
    List(Vec<Expression>),
    Tuple(Vec<Expression>),
    Dict(Vec<(Expression, Expression)>),
    If {
        condition: Box<Expression>,
        then: Box<Expression>,
        otherwise: Option<Box<Expression>>,
    },
    /// A value and what is done to it in turn, as in `a.b | c + d`. A long one is no deeper than a short one.
    Chain(Box<Expression>, Vec<Step>),
}

pub(crate) enum Step {
    Attribute(String),
    Item(Expression),
    /// The start, the stop and the step.
    Slice(Box<[Expression; 3]>),
    Call(ArgumentList),
    Filter(String, ArgumentList),
    Test(String, ArgumentList),
    Not,
    Minus,
    Plus,
    Binary(Operator, Expression),
    And(Expression),
    Or(Expression),
    Compare(Vec<(Comparison, Expression)>),
}

#[derive(Default)]
pub(crate) struct ArgumentList {
    pub(crate) positional: Vec<Expression>,
    pub(crate) keywords: Vec<(String, Expression)>,
    /// After `*`.
    pub(crate) more_positional: Option<Box<Expression>>,
    /// After `**`.
    pub(crate) more_keywords: Option<Box<Expression>>,
}

impl Expression {
    fn then(self, step: Step) -> Self {
        match self {
            Self::Chain(first, mut steps) => {
                steps.push(step);
                Self::Chain(first, steps)
            }
            first => Self::Chain(Box::new(first), vec![step]),
        }
    }
}
