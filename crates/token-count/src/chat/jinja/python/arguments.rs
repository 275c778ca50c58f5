//! The arguments of a call, and how Python gives them to parameters.

use super::{Dict, Text, Value};
use crate::chat::jinja::{Error, Result, fail};

#[derive(Clone, Default)]
pub(crate) struct Arguments<'a> {
    pub(crate) positional: Vec<Value<'a>>,
    pub(crate) keywords: Vec<(Text<'a>, Value<'a>)>,
}

impl<'a> Arguments<'a> {
    pub(crate) fn of(positional: impl IntoIterator<Item = Value<'a>>) -> Self {
        Self { positional: positional.into_iter().collect(), keywords: Vec::new() }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Value<'a>> {
        self.positional.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }

    pub(crate) fn take_first(&mut self) -> Option<Value<'a>> {
        (!self.positional.is_empty()).then(|| self.positional.remove(0))
    }

    pub(crate) fn take_keyword(&mut self, name: &str) -> Option<Value<'a>> {
        let position = self.keywords.iter().position(|(keyword, _)| **keyword == *name)?;
        Some(self.keywords.remove(position).1)
    }

    pub(crate) fn take_keywords(&mut self) -> Result<Dict<'a>> {
        let mut dict = Dict::new()?;
        for (name, value) in self.keywords.drain(..) {
            if !dict.insert(name.clone().into(), value)? {
                fail!("the argument `{}` is given twice", &*name);
            }
        }
        Ok(dict)
    }

    /// The value of each parameter, given its name and its default. One with no default is required.
    pub(crate) fn bind<const N: usize>(
        mut self,
        callee: &str,
        parameters: [(&str, Option<Value<'a>>); N],
    ) -> Result<[Value<'a>; N]> {
        let mut values = [const { Value::None }; N];
        for (value, (name, default)) in values.iter_mut().zip(parameters) {
            let given = self.take_first().or_else(|| self.take_keyword(name)).or(default);
            *value = given.ok_or_else(|| {
                Error::new(format_args!("`{callee}` lacks its argument `{name}`"))
            })?;
        }
        self.finish(callee)?;
        Ok(values)
    }

    /// As [`Self::bind`], for the many methods that take no argument by name.
    pub(crate) fn bind_in_order<const N: usize>(
        self,
        callee: &str,
        parameters: [(&str, Option<Value<'a>>); N],
    ) -> Result<[Value<'a>; N]> {
        self.forbid_keywords(callee)?;
        self.bind(callee, parameters)
    }

    pub(crate) fn forbid_keywords(&self, callee: &str) -> Result<()> {
        if let Some((name, _)) = self.keywords.first() {
            fail!("`{callee}` does not take `{}=` here", &**name);
        }
        Ok(())
    }

    /// Fails if any argument is left.
    pub(crate) fn finish(self, callee: &str) -> Result<()> {
        if !self.positional.is_empty() {
            fail!("`{callee}` is given too many arguments");
        }
        self.forbid_keywords(callee)
    }
}
