use std::ops::Not;

/// A Boolean combination of atoms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula<A> {
    Atom(A),
    Not(Box<Formula<A>>),
    All(Vec<Formula<A>>),
    Any(Vec<Formula<A>>),
}

impl<A> Formula<A> {
    pub const TRUE: Formula<A> = Formula::All(Vec::new());
    pub const FALSE: Formula<A> = Formula::Any(Vec::new());

    pub const fn constant(value: bool) -> Formula<A> {
        if value { Formula::TRUE } else { Formula::FALSE }
    }

    /// The conjunction, flattened and with constants folded.
    pub fn all(parts: impl IntoIterator<Item = Formula<A>>) -> Formula<A> {
        Formula::join(parts, true)
    }

    /// The disjunction, flattened and with constants folded.
    pub fn any(parts: impl IntoIterator<Item = Formula<A>>) -> Formula<A> {
        Formula::join(parts, false)
    }

    fn join(parts: impl IntoIterator<Item = Formula<A>>, conjunction: bool) -> Formula<A> {
        /// Grows a long first part in place, so that a row of `and`s takes linear time.
        fn absorb<T>(kept: &mut Vec<T>, inner: Vec<T>) {
            if kept.is_empty() && inner.len() > kept.capacity() { *kept = inner } else { kept.extend(inner) }
        }
        let parts = parts.into_iter();
        let mut kept = Vec::with_capacity(parts.size_hint().0);
        for part in parts {
            match part {
                Formula::All(inner) if conjunction => absorb(&mut kept, inner),
                Formula::Any(inner) if !conjunction => absorb(&mut kept, inner),
                part if part.as_constant().is_some() => return part,
                part => kept.push(part),
            }
        }
        match kept.len() {
            1 => kept.remove(0),
            _ if conjunction => Formula::All(kept),
            _ => Formula::Any(kept),
        }
    }

    pub fn and(self, other: Formula<A>) -> Formula<A> {
        Formula::all([self, other])
    }

    pub fn or(self, other: Formula<A>) -> Formula<A> {
        Formula::any([self, other])
    }

    pub fn negated_if(self, negate: bool) -> Formula<A> {
        if negate { !self } else { self }
    }

    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Formula::All(parts) if parts.is_empty() => Some(true),
            Formula::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    /// The parts that must all hold: the formula itself, unless it is a conjunction.
    pub fn conjuncts(&self) -> &[Formula<A>] {
        match self {
            Formula::All(parts) => parts,
            other => std::slice::from_ref(other),
        }
    }

    /// Three-valued evaluation: `None` where the answer rests on an atom that has no value.
    pub fn evaluate<'a>(&'a self, value: &mut impl FnMut(&'a A) -> Option<bool>) -> Option<bool> {
        let (parts, neutral) = match self {
            Formula::Atom(atom) => return value(atom),
            Formula::Not(inner) => return inner.evaluate(value).map(Not::not),
            Formula::All(parts) => (parts, true),
            Formula::Any(parts) => (parts, false),
        };
        let mut result = Some(neutral);
        for part in parts {
            match part.evaluate(value) {
                Some(truth) if truth != neutral => return Some(truth),
                Some(_) => {}
                None => result = None,
            }
        }
        result
    }

    pub fn for_each_atom<'a>(&'a self, visit: &mut impl FnMut(&'a A)) {
        match self {
            Formula::Atom(atom) => visit(atom),
            Formula::Not(inner) => inner.for_each_atom(visit),
            Formula::All(parts) | Formula::Any(parts) => {
                parts.iter().for_each(|part| part.for_each_atom(visit))
            }
        }
    }

    pub fn mentions(&self, mut wanted: impl FnMut(&A) -> bool) -> bool {
        let mut found = false;
        self.for_each_atom(&mut |atom| found = found || wanted(atom));
        found
    }

    /// Replaces each atom. The flag is false for an atom under an odd number of negations.
    pub fn substitute<B>(&self, replace: &mut impl FnMut(&A, bool) -> Formula<B>) -> Formula<B> {
        self.substitute_signed(true, replace)
    }

    fn substitute_signed<B>(
        &self,
        positive: bool,
        replace: &mut impl FnMut(&A, bool) -> Formula<B>,
    ) -> Formula<B> {
        match self {
            Formula::Atom(atom) => replace(atom, positive),
            Formula::Not(inner) => !inner.substitute_signed(!positive, replace),
            Formula::All(parts) => {
                Formula::all(parts.iter().map(|part| part.substitute_signed(positive, replace)))
            }
            Formula::Any(parts) => {
                Formula::any(parts.iter().map(|part| part.substitute_signed(positive, replace)))
            }
        }
    }
}

impl<A> Not for Formula<A> {
    type Output = Formula<A>;

    fn not(self) -> Formula<A> {
        match (self.as_constant(), self) {
            (Some(value), _) => Formula::constant(!value),
            (None, Formula::Not(inner)) => *inner,
            (None, other) => Formula::Not(Box::new(other)),
        }
    }
}
