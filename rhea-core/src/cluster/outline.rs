//! What tells one program from another.

use serde::{Deserialize, Serialize};

use super::planning::junctions;
use crate::fleet::Roles;
use crate::graph::Fingerprint;
use crate::strategy::Job;

/// All that machines must agree on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Outline {
    pub graph: Fingerprint,
    pub serializer: String,
    pub delivery: String,
    /// Each edge of a `gather` or `broadcast`, with its machine. Members plan for themselves, and
    /// this is all that their plans must share with the coordinator's.
    pub junctions: String,
}

impl Outline {
    pub fn of(job: &Job, roles: &Roles) -> Self {
        let links = &job.config.links;
        Self {
            graph: Fingerprint::of(&job.graph, &job.version),
            serializer: job.config.strategies.serializer.clone(),
            delivery: format!("{:?}", links.delivery).to_lowercase()
                + if links.failover { " with failover" } else { "" },
            junctions: junctions(job, roles),
        }
    }

    /// A digest that every version of the program has. It is stored, so it must never change.
    pub fn shape(&self) -> u64 {
        Self { graph: self.graph.clone().of_no_version(), ..self.clone() }.digest()
    }

    pub fn digest(&self) -> u64 {
        let bytes = postcard::to_stdvec(self).expect("strings and lists always encode");
        xxhash_rust::xxh3::xxh3_64(&bytes)
    }

    /// The first difference, in words, between this on machine `here` and `other` on `there`.
    pub fn difference(&self, here: &str, other: &Self, there: &str) -> String {
        let contrast = |what: &str, ours: &str, theirs: &str| {
            (ours != theirs)
                .then(|| format!("{what} is `{ours}` on `{here}` but `{theirs}` on `{there}`"))
        };
        (self.graph.difference(here, &other.graph, there))
            .or_else(|| contrast("the serializer", &self.serializer, &other.serializer))
            .or_else(|| contrast("`delivery` under [links]", &self.delivery, &other.delivery))
            .or_else(|| contrast("the fleet's wiring", &self.junctions, &other.junctions))
            .unwrap_or_else(|| "the two were built with different versions of Rhea".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Delivery;
    use crate::graph::FlowGraph;
    use crate::{Stream, secs};

    #[test]
    fn the_stored_shape_stays_as_it_is_whatever_the_version() {
        let ticks = Stream::interval(secs(1)).on("robot").delivery(Delivery::Durable);
        let sink = ticks.skip(2).name("later").needs("compute").for_each(drop);
        let graph = FlowGraph::new([sink.port()]).unwrap();
        let outline = |version| Outline {
            graph: Fingerprint::of(&graph, version),
            serializer: "msgpack".into(),
            delivery: "reliable".into(),
            junctions: String::new(),
        };
        assert_ne!(outline("1").digest(), outline("2").digest());
        assert_eq!(
            ["1", "2"].map(|version| outline(version).shape()),
            [6_852_103_049_511_421_252; 2]
        );
    }
}
