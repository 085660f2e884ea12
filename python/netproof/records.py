"""The fields of the answers. `generate_records.py` writes this file."""

from __future__ import annotations

from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import Any, Literal

from ._record import Record


class Location(Record):
    """A line of a configuration."""

    file: str
    """The file's path, as it was given or found under the folder that was given."""
    line: int
    """Counts from 1."""
    text: str
    """With its secrets hidden."""


Kind = Literal[
    "forwarding-loop",
    "route-oscillation",
    "route-leak",
    "bypassed-input",
    "wrong-side-of-nat",
    "overruled-accept",
    "netmask-as-wildcard",
    "open-on-ipv6",
    "missing-return-path",
    "asymmetric-path",
    "unequal-paths",
    "session-mismatch",
    "tunnel-mismatch",
    "dead-rule",
    "conflicting-decisions",
    "undecided-request",
    "duplicate-address",
    "undefined-reference",
    "black-hole",
    "path-shadowing",
    "path-spurious",
    "redundant-rule",
    "unused-definition",
    "unused-acceptance",
    "generalisation",
    "correlation",
    "unchecked",
]


class Related(Record):
    """Another line that has a part in a finding."""

    file: str
    """The file's path, as it was given or found under the folder that was given."""
    line: int
    """Counts from 1."""
    message: str
    """Its part in the finding, in words."""
    text: str
    """With its secrets hidden."""


Severity = Literal[
    "note",
    "warning",
    "error",
]


class Accepted(Record):
    """A finding that `accept` lists. It fails nothing."""

    accepted_by: Location
    """The entry that accepts it."""
    conflict: bool | None
    """For a dead rule: whether a line that covers it decides the opposite way."""
    destinations: str | None
    """For a loop or a black hole: how many destination addresses it takes, in decimal."""
    device: str
    """The device that it is about."""
    example: str | None
    """A packet that shows it, in the packet language."""
    file: str
    """The file's path, as it was given or found under the folder that was given."""
    from_: str | None
    """Where `trace` should start the example."""
    help: str
    """What to do."""
    id: str
    """What `accept` calls it. It stays the same when lines move or are renumbered, and changes when the
    finding grows. Identical findings share one."""
    kind: Kind
    """The sort of problem. `explain` describes each."""
    line: int
    """Counts from 1."""
    message: str
    """What is wrong, in words."""
    packets: list[str]
    """For a loop or a black hole: the destinations, in the packet language."""
    reason: str
    """Why it is fine."""
    related: list[Related]
    """The lines that cause it."""
    severity: Severity
    """How much it matters. Findings of one kind can differ in this."""
    text: str
    """With its secrets hidden."""


class Finding(Record):
    """Something wrong or odd that `check` finds without being asked a question."""

    conflict: bool | None
    """For a dead rule: whether a line that covers it decides the opposite way."""
    destinations: str | None
    """For a loop or a black hole: how many destination addresses it takes, in decimal."""
    device: str
    """The device that it is about."""
    example: str | None
    """A packet that shows it, in the packet language."""
    file: str
    """The file's path, as it was given or found under the folder that was given."""
    from_: str | None
    """Where `trace` should start the example."""
    help: str
    """What to do."""
    id: str
    """What `accept` calls it. It stays the same when lines move or are renumbered, and changes when the
    finding grows. Identical findings share one."""
    kind: Kind
    """The sort of problem. `explain` describes each."""
    line: int
    """Counts from 1."""
    message: str
    """What is wrong, in words."""
    packets: list[str]
    """For a loop or a black hole: the destinations, in the packet language."""
    related: list[Related]
    """The lines that cause it."""
    severity: Severity
    """How much it matters. Findings of one kind can differ in this."""
    text: str
    """With its secrets hidden."""


class Assumed(Record):
    """An entry of `assume` that an answer used."""

    assumption: str
    """What the entry takes to be so, in words."""
    file: str
    """The file that states it."""
    line: int
    """Its line in that file, from 1."""


class Doubt(Record):
    """An unknown condition on which an answer depends."""

    condition: str
    """Completes 'depends on whether ...'."""
    file: str
    """The file's path, as it was given or found under the folder that was given."""
    line: int
    """Counts from 1."""
    match: str
    """What `assume` calls it."""
    text: str
    """With its secrets hidden."""


StepKind = Literal[
    "permit",
    "deny",
    "translate",
    "route",
    "unknown",
]


class Step(Record):
    """One decision of a device about a packet."""

    file: str | None
    """The file's path, as it was given or found under the folder that was given."""
    kind: StepKind
    """What sort of decision it is."""
    line: int | None
    """Counts from 1."""
    message: str
    """What happens, in words."""
    text: str | None
    """With its secrets hidden."""


class Hop(Record):
    """What one device does with a packet."""

    becomes: str | None
    """The header after this device, if the device changed it."""
    device: str
    """Its name in the snapshot."""
    in_: str | None
    """The interface that the packet comes in by. `None` if the device itself sends it."""
    out: str | None
    """The interface that the packet is routed to, even if a later filter denies it. `None` if it is routed to
    none."""
    steps: list[Step]
    """The decisions that the device takes, in order."""


Outcome = Literal[
    "delivered",
    "exits",
    "denied",
    "no-route",
    "null-routed",
    "loop",
    "unknown",
]


class Path(Record):
    """One way that a packet can take."""

    depends_on: list[Doubt]
    """The unknown conditions that the packet meets on the way."""
    from_: str
    """Where it starts, as `trace` takes a place."""
    hops: list[Hop]
    """The devices that handle the packet, in order. One that it crosses twice is there twice."""
    outcome: Outcome
    """How it ends."""
    packet: str
    """The header at the end."""
    possible_outcome: Outcome | None
    """Where the outcome is unknown: what it is if `depends_on` falls this path's way."""


class Counterexample(Record):
    """A packet that `trace` replays."""

    down: list[str]
    """The links that have failed, as `--down` names them."""
    from_: str
    """Where `trace` should start the packet."""
    message: str
    """How it breaks the requirement, in words."""
    packet: str
    """As it is sent, in the packet language."""
    packets: list[str]
    """Other packets that do the same. At most a few lines, so not always all of them."""
    path: Path
    """The path on which it does so. The packet may have others."""
    reply: Path | None
    """The reply's path, if that is what fails."""


class RoutePath(Record):
    """The way that a route takes through the network."""

    devices: list[str]
    """In order, and never empty."""
    from_: str | None
    """The neighbour that gives it to the first device, if it matters where it comes from."""
    to: str | None
    """The neighbour that the last device gives it to."""


class RouteCounterexample(Record):
    """A route that the simulator has replayed."""

    announced_by: str | None
    """The neighbour that has to announce the route. `None` if it takes no announcement, or only one policy is
    judged."""
    as_path: list[int]
    """The route's AS path, the nearest AS first."""
    communities: list[str]
    """The route's communities, as the route language writes them."""
    device: str
    """The device at which the requirement breaks."""
    down: list[str]
    """The links that have to fail, as `--down` names them."""
    lines: list[Location]
    """The lines of policies and prefix lists that decide."""
    message: str
    """What goes wrong, in words."""
    neighbor: str | None
    """The neighbour to blame. `None` if no session is at fault."""
    prefix: IPv4Network | IPv6Network
    """The destinations that the route is for."""
    route: str
    """In the route language."""
    travels: RoutePath
    """The way that the route takes."""
    vrf: str
    """The routing table of the offending session; `default` for the main one."""


class DeviceInterface(Record):
    """What a proof has shown of the routes that one device can hold."""

    device: str
    """The device that it speaks of."""
    interface: str
    """The claim, in words."""


class Stuck(Record):
    """Where a proof does not go through."""

    device: str
    """The device whose condition fails."""
    routes: str
    """The routes that the proof could not rule out, in words."""
    time: int | None
    """The step at which it fails. `None` for a proof that has no steps."""


Verdict = Literal[
    "holds",
    "violated",
    "unknown",
]


class Requirement(Record):
    """A stated requirement, with its verdict and the evidence."""

    assumed: list[Assumed]
    """The entries of `assume` that the verdict rests on."""
    counterexamples: list[Counterexample] | list[RouteCounterexample]
    """Empty unless it is violated."""
    depends_on: list[Doubt]
    """The unknown conditions that leave it open. Empty unless the verdict is unknown."""
    file: str
    """The file that states it."""
    interfaces: list[DeviceInterface]
    """The interfaces of the proof. Empty unless it holds and they were asked for."""
    line: int
    """Its line in that file, from 1."""
    name: str
    """Its `name`, or else one made from what it asks."""
    posed: int | None
    """How many conditions the checker posed. 0 if the proof needed no checker."""
    proved_by: list[str]
    """The methods that proved it, in words. Empty unless it holds."""
    reason: str | None
    """Why the verdict is unknown, in words. `None` for other verdicts, and where `depends_on` says it all."""
    solved: int | None
    """How many formulas the checker had to solve. Equal conditions are solved once."""
    stuck: Stuck | None
    """For an unknown verdict, where the proof stopped, if it stopped at one device."""
    suspect: Counterexample | None
    """For an unknown verdict, a packet that may violate it."""
    unattached: list[str]
    """Source addresses that attach nowhere, of which the verdict says nothing."""
    verdict: Verdict
    """Whether it holds."""


class ChangedRequirement(Record):
    """A requirement that a change removes, rewords or releases."""

    accepted: str | None
    """The reason that a new entry of `accept` gives. With one, the requirement as it was fails nothing."""
    name: str
    """As the earlier version names it."""


class KnownRequirement(Record):
    """A requirement that did not hold before either."""

    name: str
    """As `netproof.yaml` names it."""
    verdict: Verdict
    """Its verdict now."""


class Since(Record):
    """What a check leaves out, because an earlier version had it too."""

    changed_requirements: list[ChangedRequirement]
    """Requirements of the earlier version that are gone or say something else. They are judged all the
    same."""
    known_findings: int
    """How many findings both versions have."""
    known_requirements: list[KnownRequirement]
    """Requirements that still do not hold, for no new reason."""
    known_unread: int
    """How many unread lines both versions have."""
    mended_findings: int
    """How many findings only the earlier version has, on devices that are still there."""
    new_assumptions: list[Assumed]
    """Entries of `assume` that the earlier version lacks. Its requirements are judged without them too."""
    old: str
    """The earlier version, as the user named it."""
    removed_devices: list[str]
    """Devices that only the earlier version has."""


class UnreadLine(Record):
    """A line that could affect packets and is not modelled. Answers that it could change are unknown."""

    file: str
    """The file's path, as it was given or found under the folder that was given."""
    line: int
    """Counts from 1."""
    reason: str
    """What about the line is not modelled."""
    text: str
    """With its secrets hidden."""


class CheckFields(Record):
    """What is wrong with a network, and whether its requirements hold."""

    accepted: list[Accepted]
    """The findings that `accept` lists. They are not among `findings`."""
    advice: list[str]
    """What the files leave out, and how to supply it."""
    devices: int
    """How many devices the files describe."""
    findings: list[Finding]
    """The worst first."""
    lines: int
    """How many lines were read. Skipped files do not count."""
    policies: int | None
    """Access policies, not counting those that others refer to."""
    requirements: list[Requirement]
    """The answer to each requirement, in the order of their file. Empty if they were not asked for."""
    since: Since | None
    """Set if only what is new is listed."""
    skipped: list[str]
    """Files that are no configuration."""
    timed_out: bool
    """The time ran out, so findings may be missing and requirements undecided."""
    unread: list[UnreadLine]
    """The lines that could affect an answer and are not modelled."""


class Edited(Record):
    """A line that only one version has."""

    added: bool
    """It is in the new version."""
    file: str
    """The file's path, as it was given or found under the folder that was given."""
    line: int
    """Counts from 1."""
    others: int
    """About how many more edited lines of its chain are counted with it."""
    text: str
    """With its secrets hidden."""


FlowKind = Literal[
    "gained",
    "lost",
    "replies-lost",
    "replies-gained",
    "translated",
    "rerouted",
    "unknown",
]


class Decided(Record):
    """What one version does, and by which line."""

    file: str | None
    """The file's path, as it was given or found under the folder that was given."""
    line: int | None
    """Counts from 1."""
    message: str
    """What happens to the packets, in words."""
    text: str | None
    """With its secrets hidden."""


class Change(Record):
    """Packets that fare differently for one reason."""

    after: str
    """What the new version does, in the same words as `before`."""
    also_from: list[str]
    """Further places that it starts at, where one entry stands for many pairs."""
    also_to: list[str]
    """Further places that it is bound for, where one entry stands for many pairs."""
    before: str
    """What the old version does: `permit` or `deny`; for rules that do something else, `translate`, `steer`,
    `mark`, `untrack`, `nothing`, `return` or `unknown`. A flow that arrives on only some of its paths is
    `mixed`."""
    cause: Edited | None
    """The line at which the versions part."""
    conditional: bool
    """It happens whenever unknown conditions that both versions share let the packets get that far."""
    count: str
    """How many packets change so, in decimal."""
    device: str
    """For a flow, the first device that treats it differently."""
    example: str
    """One of the packets, in the packet language."""
    example_from: str | None
    """Where `trace` should start the example."""
    filter: str | None
    """Set for a change within a filter."""
    from_: str | None
    """Set for a flow, and for a change in how a device's interfaces, routes and filters work together."""
    kind: FlowKind | None
    """What becomes of the flow."""
    new: Decided
    """What the new version does with the packets, and by which line."""
    new_line: int | None
    """The deciding line of the new version. `None` where a default decides, or very many lines do."""
    no_longer_via: list[str]
    """For a rerouted flow, the devices and ways out that it has left."""
    now_via: list[str]
    """For a rerouted flow, the devices and ways out that it has taken up."""
    old: Decided
    """What the old version does with the packets, and by which line."""
    old_line: int | None
    """The deciding line of the old version. `None` where a default decides, or very many lines do."""
    outline: str | None
    """Where `packets` is long: one short line for a box around them."""
    packets: list[str]
    """Those packets, as lines of the packet language that together make the set."""
    sampled: bool
    """`packets` is only a sample: the set is of very many lines, or is only a possible change."""
    to: str | None
    """Where those packets are bound. `None` for a change within a filter."""


class RuleAt(Record):
    """A rule of an access policy, and where it is written."""

    decision: str
    """What it decides where it applies, such as `permit`."""
    file: str
    """The path by which the file was loaded."""
    line: int
    """Counts from 1."""
    rule: str
    """Its name in the policy."""
    text: str
    """With its secrets hidden."""


class Condition(Record):
    """An unknown condition that a scenario needs to go one way."""

    condition: str
    """What is unknown, in words."""
    file: str
    """The path by which the file was loaded."""
    holds: bool
    """The way that it has to go."""
    line: int
    """Counts from 1."""
    text: str
    """With its secrets hidden."""


class Element(Record):
    """One thing in a scenario, such as a subject or an address."""

    idle: bool
    """It is there only because a constant must denote something."""
    names: list[str]
    """The variables and constants that denote it or, with none, a name such as `Port#1`. Facts use the
    first."""
    sorts: list[str]
    """Its most specific sorts."""
    value: str | None
    """An address, a port, an action, or the attributes of a request."""


class Included(Record):
    """An atom that `include` asks about."""

    atom: str
    """Its text, with the query's variables."""
    holds: bool
    """Whether it is true in the scenario."""


class Scenario(Record):
    """A solution of a query: some elements, and what is true of them."""

    conditions: list[Condition]
    """The unknown conditions that the scenario needs to go one way."""
    elements: list[Element]
    """Those that the variables denote come first."""
    facts: list[str]
    """Such as `holds(p, Book#1)` and `home(Book#1) = $main`. Nothing else is true."""
    included: list[Included]
    """The truth of each atom that the command's `include` asks about."""


class ChangedDecision(Record):
    """Requests that the two versions decide differently, by the same rules."""

    after: list[str]
    """The new version's decisions, which may be none or several."""
    before: list[str]
    """The old version's decisions, which may be none or several."""
    certain: bool
    """False if it rests on an unknown condition, or on an axiom or subsort that only one version has."""
    new_rules: list[RuleAt]
    """The rules of the new version that decide these requests."""
    old_rules: list[RuleAt]
    """The rules of the old version that decide these requests."""
    scenario: Scenario
    """One such request."""


class Limit(Record):
    """Why finding nothing proves nothing."""

    reason: str
    """What cut the search short, in words."""
    searched: dict[str, Any]
    """No solution has at most this many elements in each of these sorts; `univ` is all sorts together."""


class ChangedDecisions(Record):
    """The changes to one access policy."""

    changes: list[ChangedDecision]
    """The requests that are decided differently, grouped by the rules that decide them."""
    file: str
    """In the new version, unless only the old has it."""
    limit: Limit | None
    """Set if there may be other changes."""
    unpaired: str | None
    """`added` or `removed`, for a policy that has no counterpart."""


FilterVerdict = Literal[
    "permit",
    "deny",
    "mixed",
    "unknown",
]


class Handling(Record):
    """What a route policy does with some routes that it treats alike."""

    action: FilterVerdict
    """`permit` or `deny`."""
    changes: list[str]
    """The edits that it makes, such as `local-preference 200`. Empty if it denies the routes or leaves them
    as they are."""
    decided_by: Location | None
    """The line that decides for the example."""
    depends_on: list[Doubt]
    """The unknown condition that the example meets in the policy, if it meets any."""


class PolicyDifference(Record):
    """Some routes that two versions of a policy treat differently."""

    after: Handling
    """What the new version does with them."""
    before: Handling
    """What the old version does with them."""
    certain: bool
    """Whether the simulator confirms it on the example."""
    example: str
    """One of them, in the route language."""
    routes: str
    """Those routes, in the route language as far as it can say. A long list ends in `...`."""


class ChangedPolicy(Record):
    """A route policy, a neighbour or a routing process that comes, goes, or is set otherwise."""

    after: Location | None
    """Where the new version defines it. `None` if it is gone."""
    before: Location | None
    """Where the old version defines it. `None` if it is new."""
    device: str
    """The device that has the setting, by its name in the new version."""
    differences: list[PolicyDifference] | None
    """For a route policy that both versions have, unless they are too many to list."""
    name: str
    """What changes, such as `policy FROM-ISP`, `BGP neighbour 192.0.2.1` or `OSPF in VRF red`."""


class Flipped(Record):
    """A requirement whose verdict changes."""

    after: Verdict
    """Its verdict in the new version."""
    before: Verdict
    """Its verdict in the old version."""
    file: str
    """The new version's file that states it."""
    line: int
    """Its line there."""
    name: str
    """The name by which the two versions' requirements are paired."""


class NextHop(Record):
    """One of a route's equal-cost ways out, once it is resolved."""

    interface: str | None
    """The interface that packets leave by."""
    ip: IPv4Address | IPv6Address | None
    """The attached router to send to. `None` if the route names only an interface."""


class Reason(Record):
    """Why one candidate for a prefix is in the table, or is not."""

    file: str
    """The file's path, as it was given or found under the folder that was given."""
    kind: str
    """`source`, `shares`, `lost`, `filtered` or `unusable`."""
    line: int
    """Counts from 1."""
    message: str
    """The candidate and its fate, in words."""
    text: str
    """With its secrets hidden."""


class Route(Record):
    """The route that a table has chosen for one prefix."""

    device: str
    """The device that holds it."""
    discards: bool
    """It drops packets, silently or as unreachable, on at least one of its paths."""
    distance: int | None
    """`None` where the device ranks its routes by other means, as Linux does."""
    interface: str | None
    """Set if the route leads to an interface and no next hop."""
    metric: int
    """In its protocol's own units, so only routes of one protocol compare."""
    next_hops: list[NextHop]
    """Empty for a route to the device itself, to an attached subnet, or that discards."""
    prefix: IPv4Network | IPv6Network
    """The destinations that it is for."""
    protocol: str
    """`connected`, `local`, `static`, `aggregate`, `eigrp`, `ospf`, `isis` or `bgp`."""
    protocol_next_hops: list[str]
    """The next hops as the protocol gave them, before they were resolved."""
    unknown: bool
    """Something that is not modelled could change it."""
    vrf: str
    """The name of its routing table; `default` for the main one."""
    why: list[Reason]
    """Where it came from, and why each rival lost. Empty unless `why` was asked for."""


class ChangedRoute(Record):
    """A route that comes, goes, or leads another way."""

    after: Route | None
    """The new version's route. `None` if the route is gone."""
    before: Route | None
    """The old version's route. `None` if the route is new."""
    device: str
    """The device that holds the route, by its name in the new version."""
    prefix: str
    """The destinations that the route is for."""
    vrf: str
    """The name of its routing table; `default` for the main one."""


DiffVerdict = Literal[
    "same",
    "different",
    "unknown",
]


class DiffFields(Record):
    """What changes from one version of a network to another."""

    added_devices: list[str]
    """The devices that only the new version has. Two lone devices are paired whatever their names."""
    changes: list[Change]
    """What surely changes: the flows from end to end first, and then what changes within each device."""
    decisions: list[ChangedDecisions]
    """Access policies that decide some requests differently."""
    newly_denied: str
    """How many packets the filters among `changes` deny that they permitted, in decimal."""
    newly_permitted: str
    """How many packets the filters among `changes` permit that they denied, in decimal."""
    policies: list[ChangedPolicy]
    """The route policies, neighbours and routing processes whose settings differ."""
    possible_changes: list[Change]
    """Changes that rest on a condition which only one version has, or on an unread line."""
    removed_devices: list[str]
    """The devices that only the old version has."""
    requirements: list[Flipped]
    """The requirements that both versions state under one name, and whose verdict changes."""
    routes: list[ChangedRoute]
    """The routes that come, go or lead another way. A change of metric alone is not listed."""
    timed_out: bool
    """The time ran out, so there may be more changes."""
    unfollowed: str | None
    """Why flows could not be followed from end to end."""
    unpaired_filters: list[str]
    """`DEVICE:NAME` of filters that no interface uses and that the other version lacks."""
    unread: list[Location]
    """Lines that are not modelled, and differ."""
    verdict: DiffVerdict
    """Whether anything fares differently."""


class Explanation(Record):
    """The help on one kind of finding: plain text, with commands and keys between backticks."""

    kind: str
    """The kind's name."""
    remedy: str
    """What to do."""
    summary: str
    """What it is, in one sentence."""
    why: str
    """How it comes about, and what harm it does."""


class ExplanationsFields(Record):
    """The answer of `explain`."""

    kinds: list[Explanation]
    """The kind that was asked about, or all."""


class InitFields(Record):
    """A starting `netproof.yaml`. Every requirement in it holds."""

    notes: list[str]
    """What it leaves out, and why."""
    requirements: int
    """How many requirements it states."""
    text: str
    """The file's text."""
    written: str | None
    """Where `Init::write` put it."""
    zones: int
    """How many zones it names."""


class PolicyOutcome(Record):
    """Some routes that a policy treats alike."""

    action: FilterVerdict
    """`permit` or `deny`."""
    certain: bool
    """False if it rests on something besides the route, such as the neighbour or a line that is not
    modelled."""
    changes: list[str]
    """The edits that it makes, such as `local-preference 200`. Empty if it denies the routes or leaves them
    as they are."""
    decided_by: Location | None
    """The line that decides for the example."""
    depends_on: list[Doubt]
    """The unknown condition that the example meets in the policy, if it meets any."""
    example: str
    """One of them, in the route language."""
    routes: str
    """Those routes, in the route language as far as it can say. A long list ends in `...`."""


class RoutePolicyFields(Record):
    """What one route policy does with some routes."""

    device: str
    """The device that has the policy."""
    outcomes: list[PolicyOutcome]
    """One for each way in which it treats the routes."""
    policy: str
    """The policy's name in the configuration."""
    verdict: FilterVerdict
    """`permit` or `deny` if it treats all the routes so, and `mixed` if it surely does each with some."""


class QueryAnswer(Record):
    """What one command answers."""

    command: str
    """`poss?`, `show`, `show all`, `count`, `show realized`, `show unrealized` or `info`."""
    limit: Limit | None
    """Set if the search was not complete, so that there may be solutions that it did not find."""
    name: str | None
    """The query or policy that it asks about."""
    unknown: Any
    """The atoms that are neither known to be realized nor known not to be, in the form of `value`."""
    value: Any
    """The result, in the form that the command has."""


class Unread(Record):
    """Something in a file that could matter and is not modelled."""

    file: str
    """The path by which the file was loaded."""
    line: int
    """Counts from 1."""
    reason: str
    """What about it is not modelled."""
    text: str
    """With its secrets hidden."""


class AnswersFields(Record):
    """What the commands of a script answer."""

    answers: list[QueryAnswer]
    """One for each command that asks something, in order."""
    unread: list[Unread]
    """What the loaded files hold that is not modelled. An answer that rests on it is unknown."""


DeviceKind = Literal[
    "router",
    "firewall",
    "nat",
    "ipsec-gateway",
    "sensor",
    "host",
]


class Crossed(Record):
    """A device on a path."""

    device: str
    """Its name in the snapshot."""
    kinds: list[DeviceKind]
    """All that it does: one device can be a router, a firewall and a NAT."""


Extent = Literal[
    "all",
    "some",
    "none",
    "unknown",
]


class Pair(Record):
    """What gets from one place to another."""

    assumed: list[Assumed]
    """The entries of `assume` that the answer rests on."""
    count: int
    """Distinct (protocol, addresses, ports) tuples, in decimal."""
    depends_on: list[Doubt]
    """The unknown conditions that decide whether more arrives."""
    destinations: int
    """Distinct destination addresses, in decimal."""
    devices: list[Crossed]
    """The devices that `packets` cross on their way, in path order. A matrix leaves them out."""
    example: str | None
    """A packet that surely arrives, as it is sent. `None` if none does."""
    example_from: str | None
    """Where `trace` should start the example."""
    from_: str
    """The name of the place that sends."""
    packets: list[str]
    """All that surely arrives by some path, as it was sent."""
    to: str
    """The name of the place that the packets must get to."""
    truncated: bool
    """It would take thousands of lines, so `packets` has only some of it. The counts are still exact."""
    unattached: list[str]
    """Source addresses that attach nowhere."""
    unknown_packets: list[str]
    """Some further packets that may arrive."""
    verdict: Extent
    """How much arrives."""


class ReachFields(Record):
    """What gets from some places to others."""

    pairs: list[Pair]
    """One for a single question. A matrix has them by source, and within that by destination."""


class Candidate(Record):
    """One of the configurations that were offered for a device."""

    device: str
    """The device that it is for."""
    name: str
    """What it is called in that device's folder of candidates."""


class DeviceCommands(Record):
    """What to type on one running device to make its edits."""

    commands: list[str]
    """In its own syntax, and in the order in which to type them."""
    device: str
    """The device to type them on."""


class FileEdit(Record):
    """The lines from `line` on that go, and those that take their place or, if none go, come above it."""

    device: str
    """Empty for an edit of the requirements."""
    file: str
    """The path of the file to edit."""
    insert: list[str]
    """The lines that come. Empty for a plain removal."""
    line: int
    """Counts from 1, in the file as it was read."""
    reason: str
    """What the edit is for, in words. Several reasons are joined by `; `."""
    remove: list[str]
    """The lines that go. Empty for a plain insertion."""


Minimal = Literal[
    "proved",
    "fewest-devices",
    "unproved",
]


class SideEffect(Record):
    """Packets whose fate a repair changes, though no violated requirement names them."""

    effect: str
    """`opened`, `closed`, `diverted`, `replies-opened`, `replies-closed` or `unknown`."""
    example: str
    """One of the packets, in the packet language."""
    from_: str
    """Where `trace` should start the example."""
    packets: list[str]
    """At most a few lines, so not always all of them."""


RepairVerdict = Literal[
    "repaired",
    "nothing-to-repair",
    "impossible",
    "unknown",
]


class Witness(Record):
    """A packet that `trace` replays."""

    from_: str
    """Where `trace` should start the packet."""
    packet: str
    """In the packet language."""


class RepairFields(Record):
    """Edits that make the requirements hold, or why there are none."""

    choices: list[list[Candidate]]
    """Combinations of candidates, the best first. `edits` are those of the first."""
    commands: list[DeviceCommands]
    """In the order in which to type them."""
    conflict: list[str]
    """The names of requirements that cannot hold together, and of which none can be left out."""
    edits: list[FileEdit]
    """In file order. Lines count in the files as they were read."""
    lines: int
    """How many lines of the configurations change. A moved line counts once, and a renumbered one not at
    all."""
    minimal: Minimal
    """Whether a smaller repair is ruled out."""
    notes: list[str]
    """What else to know before applying the edits, in words."""
    patch: str
    """A unified diff of all the edits."""
    patch_applies: bool
    """False if secrets or stray bytes are hidden in `patch` and `edits`, which then cannot be applied as they
    are."""
    reason: str | None
    """Why the verdict is `impossible` or `unknown`."""
    requirements: list[Requirement]
    """The verdicts after the edits."""
    side_effects: list[SideEffect]
    """Flows that change though no violated requirement names them."""
    verdict: RepairVerdict
    """Whether the edits are proved to work."""
    witness: Witness | None
    """A packet that shows the conflict."""
    written: list[str]
    """The files that `Repair::write` changed."""


class Missing(Record):
    """A table that has no route for the prefix that was asked about."""

    device: str
    """The device that lacks the route."""
    prefix: str
    """The prefix that was asked about."""
    vrf: str
    """The name of the table; `default` for the main one."""
    why: list[Reason]
    """What stopped each candidate. Empty if none came near."""


class RoutesFields(Record):
    """The routes that the devices would hold."""

    count: int
    """Equal-cost paths count as one route."""
    depends_on: list[Doubt]
    """What is not modelled, and could change these routes or add others."""
    missing: list[Missing]
    """With `why` and `prefix`: the tables that have no such route."""
    protocols: dict[str, Any]
    """The counts for each protocol that has a route, by its name."""
    routes: list[Route] | None
    """By device, and within that by VRF. `None` for a summary."""


class Session(Record):
    """A configured BGP neighbour."""

    cause: str | None
    """What is known to keep the session from coming up, in words."""
    device: str
    """The device that configures it."""
    file: str
    """The file's path, as it was given or found under the folder that was given."""
    line: int
    """Counts from 1."""
    neighbor: str
    """Its address, its listen range, or the interface of an unnumbered session."""
    neighbor_device: str | None
    """The device of the snapshot that it is. `None` if none is known to be."""
    state: str
    """`established`, `outside` (the neighbour is not in the snapshot) or `down`."""
    text: str
    """With its secrets hidden."""
    vrf: str
    """The name of the session's routing table; `default` for the main one."""


class SessionsFields(Record):
    """The BGP neighbours of some devices, and whether their sessions come up."""

    sessions: list[Session]
    """Each end is listed under its own device, so a session within the snapshot can appear twice."""


class DecidingLine(Record):
    """A line that decides some of the packets."""

    action: FilterVerdict
    """`permit` or `deny`; `unknown` if what the line does is not modelled."""
    file: str
    """The file's path, as it was given or found under the folder that was given."""
    line: int
    """Counts from 1."""
    text: str
    """With its secrets hidden."""


class TestResult(Record):
    """What a filter does with the packets of one question."""

    assumed: list[Assumed]
    """The entries of `assume` that the answer rests on."""
    decided_by: list[DecidingLine]
    """The same lines as `lines`, each with its text and what it does."""
    default: FilterVerdict | None
    """What the filter's default does with the packets that no line decides, if there are any."""
    denied_example: str | None
    """For a mixed verdict, a packet that is denied."""
    depends_on: list[Doubt]
    """The unknown conditions that the answer depends on."""
    lines: list[int]
    """The numbers of the deciding lines."""
    packets: str
    """The question, as it was given."""
    permitted_example: str | None
    """For a mixed verdict, a packet that is permitted."""
    reason: str | None
    """Why the filter alone does not decide: it returns packets to its caller, or does not see their family.
    Or the time ran out."""
    verdict: FilterVerdict
    """What the filter does with all of them."""


class TestFields(Record):
    """What one filter does with some packets."""

    device: str
    """The device that has the filter."""
    filter: str
    """The filter's name in the configuration."""
    results: list[TestResult]
    """One for each question, in order."""
    timed_out: bool
    """The time ran out, and the questions that were not finished are unknown."""


class TopologyDevice(Record):
    """A router, firewall or host."""

    kinds: list[DeviceKind]
    """What it does."""
    name: str
    """What places and paths call it."""


class End(Record):
    """Where a link or a zone meets a device."""

    device: str
    """The device's name."""
    interface: str | None
    """`None` where a zone holds the device itself."""


class TopologyLink(Record):
    """A subnet or a cable, with the interfaces on it."""

    ends: list[End]
    """One end for a subnet with no other known device, and more than two for a shared one."""
    subnets: list[str]
    """Empty if the link is unnumbered."""


class Zone(Record):
    """A named place."""

    addresses: list[str]
    """Prefixes and ranges. Empty if the zone stands for any address."""
    at: list[End]
    """Empty if its addresses attach nowhere."""
    name: str
    """As in `netproof.yaml`."""


class TopologyFields(Record):
    """The shape of a network, as `Snapshot::topology` gives it."""

    devices: list[TopologyDevice]
    """In name order."""
    links: list[TopologyLink]
    """Between interfaces that are up, in the order of their ends."""
    zones: list[Zone]
    """Those of `netproof.yaml`, in name order."""


class Reply(Record):
    """The way back of the answer to a packet that arrives."""

    packet: str
    """The reply as the receiver sends it on the first of its paths, in the packet language."""
    paths: list[Path]
    """The ways that the reply can take."""
    reason: str | None
    """Why it may not take these paths at all."""
    returns: bool | None
    """Whether every path brings it back to the sender as the sender expects it; `None` if unknown."""


class Trace(Record):
    """Where one packet goes, and whether its reply gets back."""

    assumed: list[Assumed]
    """The entries of `assume` that the paths rest on."""
    from_: str
    """The name of the place that sends it."""
    packet: str
    """As sent, with ordinary values for what the question left out."""
    paths: list[Path]
    """Several where routes share traffic, the place has several ways in, or a condition is unknown."""
    reply: Reply | None
    """`None` if nothing arrives, or if the packet is of a kind that gets no answer."""
    truncated: bool
    """There are more paths, though none that ends differently."""


class TracesFields(Record):
    """Where some packets go."""

    timed_out: bool
    """The time ran out, and the questions that were not finished are left out."""
    traces: list[Trace]
    """One for each question, in order."""
