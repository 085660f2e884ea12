//! Pictures of a network, with paths on it.
//!
//! A `scene` says what is shown, `layout` where, and `picture` how. DOT needs only the scene.

mod dot;
mod element;
mod graph;
mod groups;
mod layers;
mod layout;
mod picture;
mod scene;
mod trail;

use netproof::topology::End;
use netproof::{Addresses, Extent, Pair, Path, Reach, Snapshot, Topology, Traces};

pub(crate) use self::element::Element;
pub(crate) use self::graph::Graph;
pub(crate) use self::groups::natural;
pub(crate) use self::picture::{PALETTE, STYLE, embedded, icons};
pub(crate) use self::scene::{Scene, Shape};
pub(crate) use self::trail::{Line, Trail, sample};
use crate::style::count;

/// Of a file of packets or a matrix. More would hide each other.
const DRAWN_QUESTIONS: usize = 8;
const DRAWN_PATHS: usize = 8;

/// A picture of a network, as SVG or DOT. A large network has its devices in groups.
///
/// ```
/// use netproof_report::Drawing;
///
/// let router = "hostname r1\ninterface Ethernet0\n ip address 192.0.2.1 255.255.255.0\n";
/// let snapshot = netproof::Snapshot::from_texts([("r1.cfg", router)])?;
/// let traces = snapshot.trace("r1", "icmp dst 192.0.2.9")?;
/// let svg = Drawing::new(&snapshot.topology()).with_traces(&traces).svg();
/// assert!(svg.contains("192.0.2.9"));
/// # Ok::<(), netproof::Error>(())
/// ```
pub struct Drawing<'a> {
    graph: Graph<'a>,
    headings: Vec<String>,
    trails: Vec<Trail>,
    /// Devices that are shown by name, though no trail may cross them.
    marked: Vec<String>,
}

impl<'a> Drawing<'a> {
    /// The network alone, with no paths on it.
    pub fn new(topology: &'a Topology) -> Drawing<'a> {
        Drawing { graph: Graph::new(topology), headings: Vec::new(), trails: Vec::new(), marked: Vec::new() }
    }

    /// Adds paths, such as a counterexample's.
    pub fn with_paths<'p>(mut self, paths: impl IntoIterator<Item = &'p Path>) -> Drawing<'a> {
        self.trails.extend(paths.into_iter().map(|path| Trail::of_path(path, None, Line::Forward)));
        self
    }

    /// Adds the paths of some packets and of their replies.
    pub fn with_traces(mut self, traces: &Traces) -> Drawing<'a> {
        for trace in traces.traces.iter().take(DRAWN_QUESTIONS) {
            self.headings.push(format!("{} from {}", trace.packet, trace.from));
            self.add(Line::Forward, &trace.packet, &trace.paths);
            if let Some(reply) = &trace.reply {
                self.add(Line::Reply, &reply.packet, &reply.paths);
            }
        }
        self.leave_out(traces.traces.len(), "more packet")
    }

    /// Adds the devices that the arriving packets cross, and the paths of each pair's example. Where nothing
    /// arrives, it shows where one of `packets`, the question that `reach` answers, is stopped.
    pub fn with_reach(mut self, snapshot: &Snapshot, reach: &Reach, packets: &str) -> Drawing<'a> {
        let is_single = reach.pairs.len() == 1;
        let pairs: Vec<&Pair> =
            reach.pairs.iter().filter(|pair| is_single || pair.example.is_some()).collect();
        for pair in pairs.iter().take(DRAWN_QUESTIONS) {
            let traces =
                sample_of(snapshot, self.graph.topology, pair, packets).filter(|own| is_typical(pair, own));
            self.headings.push(format!("{}: {} → {}", pair.verdict.name(), pair.from, pair.to));
            match pair.devices.len() {
                0..=groups::MOST_PARTS => {
                    self.marked.extend(pair.devices.iter().map(|own| own.device.clone()))
                }
                many => self.headings.push(format!("the packets cross {}", count(many, "device"))),
            }
            for trace in traces.iter().flat_map(|traces| &traces.traces) {
                self.headings.extend(is_single.then(|| format!("for example, {}", trace.packet)));
                self.add(Line::Forward, &trace.packet, &trace.paths);
            }
        }
        self.leave_out(pairs.len(), "more pair")
    }

    /// A standalone image, light or dark as its viewer prefers. It holds no script and loads nothing.
    pub fn svg(&self) -> String {
        picture::standalone(&self.scene(), &self.headings, &self.trails).to_xml()
    }

    /// The same nodes and edges for Graphviz to lay out.
    pub fn dot(&self) -> String {
        dot::dot(&self.scene(), &self.headings, &self.trails)
    }

    fn scene(&self) -> Scene {
        if self.trails.is_empty() && self.marked.is_empty() {
            Scene::overview(&self.graph)
        } else {
            Scene::along(&self.graph, &self.trails, &self.marked)
        }
    }

    fn add(&mut self, line: Line, sent: &str, paths: &[Path]) {
        let drawn = sample(paths, DRAWN_PATHS);
        let left = (paths.len() > drawn.len()).then(|| count(paths.len() - drawn.len(), "more path"));
        let whose = if line == Line::Reply { " of the reply" } else { "" };
        self.headings
            .extend(left.map(|left| format!("not drawn: at least {left}{whose}, with the same outcomes")));
        self.trails.extend(drawn.into_iter().map(|path| Trail::of_path(path, Some(sent), line)));
    }

    fn leave_out(mut self, questions: usize, noun: &str) -> Drawing<'a> {
        let left = questions.saturating_sub(DRAWN_QUESTIONS);
        self.headings.extend((left > 0).then(|| format!("not drawn: {}", count(left, noun))));
        self
    }
}

/// Whether [`sample_of`] found a packet that fares as the pair's verdict says.
pub(crate) fn is_typical(pair: &Pair, traces: &Traces) -> bool {
    let mut paths = traces.traces.iter().flat_map(|trace| &trace.paths);
    pair.example.is_some() && pair.example_from.is_some() || !paths.any(|path| path.outcome.arrives())
}

/// The trace of a pair's example or, if it has none, of one of `packets`.
pub(crate) fn sample_of(
    snapshot: &Snapshot,
    topology: &Topology,
    pair: &Pair,
    packets: &str,
) -> Option<Traces> {
    if let Some((from, example)) = pair.example_from.as_ref().zip(pair.example.as_ref()) {
        return snapshot.trace(from, example).ok();
    }
    let question = match pair.unknown_packets.first() {
        Some(doubtful) if pair.verdict == Extent::Unknown => doubtful.clone(),
        _ => {
            let addresses = addresses_of(topology, &pair.to);
            Addresses::parse(&addresses)?;
            let asked = if packets.trim().is_empty() { String::new() } else { format!("({packets}) ") };
            format!("{asked}dst {addresses}")
        }
    };
    snapshot.trace(&pair.from, &question).ok()
}

/// Those of a zone or of `DEVICE[INTERFACE]`. Any other place is returned as it is.
fn addresses_of(topology: &Topology, place: &str) -> String {
    let is_named = |end: &End| {
        let interface = end.interface.as_deref().unwrap_or_default();
        [end.device.as_str(), "*"].iter().any(|device| format!("{device}[{interface}]") == place)
    };
    let zone = topology.zones.iter().find(|zone| zone.name == place).map(|zone| &zone.addresses);
    let links = topology.links.iter().filter(|_| place.ends_with(']'));
    let subnets = || links.clone().find(|link| link.ends.iter().any(is_named)).map(|link| &link.subnets);
    zone.or_else(subnets).map_or(place.to_owned(), |addresses| addresses.join(","))
}
