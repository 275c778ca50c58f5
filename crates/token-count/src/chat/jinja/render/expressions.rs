//! Evaluates expressions.

use std::rc::Rc;

use super::Frame;
use crate::chat::jinja::limits::MAX_ARGUMENTS;
use crate::chat::jinja::python::{Arguments, Comparison, Dict, Kind, Operator, Value};
use crate::chat::jinja::syntax::{ArgumentList, Expression, Step};
use crate::chat::jinja::{Result, builtins, fail, limits, refuse};

/// Jinja or Python takes an argument with one of these names for its own.
const RESERVED_KEYWORDS: [&str; 4] = ["self", "_loop_vars", "_block_vars", "__debug__"];

impl<'a> Frame<'a> {
    pub(super) fn evaluate(self: &Rc<Self>, expression: &'a Expression) -> Result<Value<'a>> {
        limits::spend(1)?;
        match expression {
            Expression::None => Ok(Value::None),
            Expression::Bool(flag) => Ok(Value::Bool(*flag)),
            Expression::Int(number) => Ok(Value::Int(*number)),
            Expression::Float(number) => Ok(Value::Float(*number)),
            Expression::Text(text) => Ok(text.as_str().into()),
            Expression::Variable(name) => self.get(*name),
            Expression::List(items) => self.sequence(Kind::List, items),
            Expression::Tuple(items) => self.sequence(Kind::Tuple, items),
            Expression::Dict(entries) => limits::deeper(|| {
                let mut dict = Dict::new()?;
                for (key, value) in entries {
                    dict.insert(self.evaluate(key)?, self.evaluate(value)?)?;
                }
                Ok(dict.into())
            }),
            Expression::If { condition, then, otherwise } => {
                limits::deeper(|| match (self.evaluate(condition)?.is_true()?, otherwise) {
                    (true, _) => self.evaluate(then),
                    (false, Some(otherwise)) => self.evaluate(otherwise),
                    (false, None) => Ok(Value::undefined("")),
                })
            }
            Expression::Chain(first, steps) => {
                limits::deeper(|| self.apply_all(self.evaluate(first)?, steps))
            }
        }
    }

    fn sequence(self: &Rc<Self>, kind: Kind, items: &'a [Expression]) -> Result<Value<'a>> {
        limits::deeper(|| Value::collect(kind, items.iter().map(|item| self.evaluate(item))))
    }

    pub(super) fn apply_all(
        self: &Rc<Self>,
        mut value: Value<'a>,
        steps: &'a [Step],
    ) -> Result<Value<'a>> {
        limits::spend(steps.len())?;
        for step in steps {
            value = self.apply(value, step)?;
        }
        Ok(value)
    }

    fn apply(self: &Rc<Self>, value: Value<'a>, step: &'a Step) -> Result<Value<'a>> {
        match step {
            Step::Attribute(name) => value.attribute(name.as_str().into()),
            Step::Item(key) => value.item(&self.evaluate(key)?),
            Step::Slice(bounds) => {
                let [start, stop, step] = &**bounds;
                value.slice(&[self.evaluate(start)?, self.evaluate(stop)?, self.evaluate(step)?])
            }
            Step::Call(arguments) => self.call(&value, self.arguments(arguments)?),
            Step::Filter(name, arguments) => {
                builtins::filter(name, value, self.arguments(arguments)?)
            }
            Step::Test(name, arguments) => {
                Ok(builtins::test(name, &value, self.arguments(arguments)?)?.into())
            }
            Step::Not => Ok((!value.is_true()?).into()),
            Step::Minus => value.map_number(i128::checked_neg, |number| -number),
            Step::Plus => value.map_number(Some, |number| number),
            // Jinja gives `(-2) ** n` the wrong sign if the base is a constant and the exponent is not.
            Step::Binary(Operator::Power, exponent)
                if !matches!(exponent, Expression::Int(_))
                    && value.number()?.to_float().is_sign_negative() =>
            {
                refuse!("`**` with a negative base and this exponent")
            }
            Step::Binary(operator, right) => operator.apply(value, self.evaluate(right)?),
            Step::And(right) if value.is_true()? => self.evaluate(right),
            Step::Or(right) if !value.is_true()? => self.evaluate(right),
            Step::And(_) | Step::Or(_) => Ok(value),
            Step::Compare(comparisons) => Ok(self.all_hold(value, comparisons)?.into()),
        }
    }

    /// `a < b < c` is `a < b and b < c`.
    fn all_hold(
        self: &Rc<Self>,
        mut left: Value<'a>,
        comparisons: &'a [(Comparison, Expression)],
    ) -> Result<bool> {
        for (comparison, right) in comparisons {
            let right = self.evaluate(right)?;
            if !comparison.holds(&left, &right)? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    pub(super) fn arguments(self: &Rc<Self>, list: &'a ArgumentList) -> Result<Arguments<'a>> {
        let mut arguments = Arguments::default();
        for value in &list.positional {
            arguments.positional.push(self.evaluate(value)?);
        }
        if let Some(more) = &list.more_positional {
            for value in self.evaluate(more)?.iterate()?.take(MAX_ARGUMENTS + 1) {
                arguments.positional.push(value?);
            }
        }
        for (name, value) in &list.keywords {
            arguments.keywords.push((name.as_str().into(), self.evaluate(value)?));
        }
        if let Some(more) = &list.more_keywords {
            let more = self.evaluate(more)?;
            for (name, value) in more.dict()?.iter().take(MAX_ARGUMENTS + 1) {
                let name = name.text()?;
                limits::spend(1 + list.keywords.len())?;
                if list.keywords.iter().any(|(known, _)| *known == **name) {
                    fail!("the argument `{}` is given twice", &**name);
                }
                arguments.keywords.push((name.clone(), value.clone()));
            }
        }
        limits::check_arguments(arguments.positional.len() + arguments.keywords.len())?;
        if let Some((name, _)) =
            arguments.keywords.iter().find(|(name, _)| RESERVED_KEYWORDS.contains(&&**name))
        {
            refuse!("an argument named `{}`", &**name);
        }
        Ok(arguments)
    }

    pub(super) fn call(&self, callee: &Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
        match callee {
            Value::Method(method) => method.call(arguments),
            Value::Macro(closure) => closure.call(arguments),
            Value::Loop(state) => state.recurse(arguments),
            Value::Joiner(joiner) => joiner.call(arguments),
            Value::Function(name) => {
                let result = builtins::function(name, arguments)?;
                if let Value::Namespace(namespace) = &result {
                    self.context.keep(namespace.clone());
                }
                Ok(result)
            }
            _ => Err(callee.is_not("something to call")),
        }
    }
}
