//! The strategies that `rhea.toml` can name.

use std::collections::BTreeMap;
use std::sync::Arc;

use rhea_core::codec::Codec;
use rhea_core::strategy::{Distribution, Evaluation, Optimizer, Profiler, Serializer, Transport};
use rhea_core::{Error, Result};
use rhea_optimizers::Planner;
use rhea_strategies::{distribution, evaluation, profiler, serializer};

use crate::suggest::nearest;

/// Strategies by name. The default holds the built-in ones; add your own, and give it to
/// [`Flow::registry`](crate::Flow::registry). A name that is taken is replaced.
#[derive(Clone)]
pub struct Registry {
    pub(crate) evaluations: Named<Arc<dyn Evaluation>>,
    pub(crate) optimizers: Named<Arc<dyn Optimizer>>,
    pub(crate) distributions: Named<Arc<dyn Distribution>>,
    pub(crate) serializers: Named<Codec>,
    pub(crate) profilers: Named<Arc<dyn Profiler>>,
}

rhea_core::brief_debug!(Registry);

impl Default for Registry {
    fn default() -> Self {
        let registry = Self {
            evaluations: Named::new(Kind::Evaluation),
            optimizers: (Planner::built_in().into_iter())
                .fold(Named::new(Kind::Optimizer), |all, (name, pass)| all.with(&name, pass)),
            distributions: Named::new(Kind::Distribution),
            serializers: Named::new(Kind::Serializer)
                .with("msgpack", Codec::MessagePack)
                .with("postcard", Codec::Postcard),
            profilers: Named::new(Kind::Profiler),
        };
        #[cfg(feature = "mqtt")]
        let registry = registry.transport("mqtt", rhea_strategies::transport::Mqtt);
        #[cfg(feature = "quic")]
        let registry = registry.transport("quic", rhea_strategies::transport::Quic);
        #[cfg(feature = "zenoh")]
        let registry = registry.transport("zenoh", rhea_strategies::transport::Zenoh);
        #[cfg(feature = "timely")]
        let registry = registry.evaluation("timely", evaluation::Timely::default());
        registry
            .distribution("local", distribution::Local::default())
            .evaluation("native", evaluation::Native)
            .evaluation("inline", evaluation::Inline)
            .serializer("json", serializer::Json)
            .profiler("ping", profiler::Ping::default())
            .profiler("vivaldi", profiler::Vivaldi::default())
            .profiler("static", profiler::Static::default())
    }
}

impl Registry {
    /// Adds a way to run a machine's fragments.
    #[must_use]
    pub fn evaluation(self, name: &str, evaluation: impl Evaluation + 'static) -> Self {
        Self { evaluations: self.evaluations.with(name, Arc::new(evaluation)), ..self }
    }

    fn distribution(self, name: &str, distribution: impl Distribution + 'static) -> Self {
        Self { distributions: self.distributions.with(name, Arc::new(distribution)), ..self }
    }

    /// Adds a distribution that runs the control and link protocols over `transport`.
    #[must_use]
    pub fn transport(self, name: &str, transport: impl Transport + 'static) -> Self {
        self.distribution(name, distribution::Cluster::new(transport))
    }

    /// Adds a format for the items on links.
    #[must_use]
    pub fn serializer(self, name: &str, serializer: impl Serializer + 'static) -> Self {
        Self {
            serializers: self.serializers.with(name, Codec::Erased(Arc::new(serializer))),
            ..self
        }
    }

    /// Adds a pass, which runs where `optimizers` lists it.
    #[must_use]
    pub fn optimizer(self, name: &str, pass: impl Optimizer + 'static) -> Self {
        Self { optimizers: self.optimizers.with(name, Arc::new(pass)), ..self }
    }

    /// Adds a way to learn round-trip times.
    #[must_use]
    pub fn profiler(self, name: &str, profiler: impl Profiler + 'static) -> Self {
        Self { profilers: self.profilers.with(name, Arc::new(profiler)), ..self }
    }

    pub(crate) fn names(&self, kind: Kind) -> Vec<&str> {
        match kind {
            Kind::Evaluation => self.evaluations.names(),
            Kind::Optimizer => self.optimizers.names(),
            Kind::Distribution => self.distributions.names(),
            Kind::Serializer => self.serializers.names(),
            Kind::Profiler => self.profilers.names(),
        }
    }
}

/// One of the five kinds of strategy.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Evaluation,
    Optimizer,
    Distribution,
    Serializer,
    Profiler,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Evaluation => "evaluation",
            Self::Optimizer => "optimizer",
            Self::Distribution => "distribution",
            Self::Serializer => "serializer",
            Self::Profiler => "profiler",
        }
    }
}

/// The strategies of one kind.
#[derive(Clone)]
pub(crate) struct Named<T> {
    kind: Kind,
    by_name: BTreeMap<String, T>,
}

impl<T: Clone> Named<T> {
    fn new(kind: Kind) -> Self {
        Self { kind, by_name: BTreeMap::new() }
    }

    fn with(mut self, name: &str, strategy: T) -> Self {
        self.by_name.insert(name.to_owned(), strategy);
        self
    }

    fn names(&self) -> Vec<&str> {
        self.by_name.keys().map(String::as_str).collect()
    }

    pub fn get(&self, name: &str) -> Result<T> {
        self.by_name.get(name).cloned().ok_or_else(|| {
            Error::new(format!("there is no {} named `{name}`", self.kind.noun()))
                .help(nearest(name, &self.names()))
        })
    }
}
