package reason

import (
	"cmp"
	"maps"
	"slices"
)

// Event is the reason of a Kubernetes Event.
type Event string

// Label is a value of the label "reason" of landb_node_aliases_waiting.
type Label string

// The values of that label.
const (
	LabelDelayed  Label = "delayed"
	LabelHeld     Label = "held"
	LabelLastCopy Label = "last_copy"
)

type row struct {
	// word is the state that users are shown, where that is not the reason itself.
	word          string
	label         Label
	event         Event
	cause, remedy string
}

var table = map[Reason]row{
	OtherDomain:         {cause: "it is not in .cern.ch", remedy: "use a host in .cern.ch, or publish this one with its own DNS provider"},
	Excluded:            {cause: "the object opts out", remedy: "remove the annotation or label landb.cern.ch/exclude"},
	ClassNotAdmitted:    {cause: "its class is not admitted", remedy: "give the object a class in --ingress-class or --gateway-class, or add its class there"},
	NotAccepted:         {cause: "no Gateway has accepted the route for this host", remedy: "check the route's status and the listener's hostname"},
	Wildcard:            {event: "HostSkipped", cause: "LANDB has no wildcard aliases", remedy: "list each host by name"},
	TooLong:             {event: "HostSkipped", cause: "it has a label over 63 characters, or is over 246 in all", remedy: "shorten it"},
	ReservedSuffix:      {event: "HostSkipped", cause: `it contains "--load-", which LANDB reads as a number`, remedy: "choose another name"},
	InvalidName:         {event: "HostSkipped", cause: "it is not a valid DNS name", remedy: "use letters, digits and inner hyphens only"},
	NodeName:            {event: "HostSkipped", cause: "it is the name of a node", remedy: "choose another name"},
	NameTaken:           {event: "HostSkipped", cause: "an Ingress, a route or another node asks for that name", remedy: "choose another name, or remove this one"},
	NotIngressNode:      {event: "HostSkipped", cause: "only an ingress node gets a host of its own", remedy: "use the annotation landb.cern.ch/aliases"},
	SetsTooLong:         {event: "SyncFailed", cause: "the list of sets is over 255 characters, so the server keeps the sets it has", remedy: "shorten landb.cern.ch/set"},
	BadExclusion:        {event: "HostSkipped", cause: "landb.cern.ch/exclude is neither true nor false, so nothing is excluded", remedy: `set it to "true" or remove it`},
	BadWithdrawal:       {event: "HostSkipped", cause: "landb.cern.ch/withdraw is neither true nor false, so it withdraws nothing", remedy: `set it to "true" or remove it`},
	NoListenerSet:       {cause: "its ListenerSet is missing, or no Gateway both allows and accepts that", remedy: "check the ListenerSet's status, and the Gateway's spec.allowedListeners"},
	UnknownParent:       {cause: "the route's parent is of an unknown kind, neither a Gateway nor a ListenerSet", remedy: "give spec.parentRefs one of those, or annotate the proxy's Service with the host"},
	WildcardListener:    {cause: "a wildcard listener only lets routes attach", remedy: "name the host in a route"},
	LoadBalancerService: {event: "HostSkipped", cause: "a LoadBalancer Service answers on its load balancer, not on the nodes", remedy: "set the name as a tag on the load balancer, or use a NodePort Service"},
	ExternalNameService: {event: "HostSkipped", cause: "an ExternalName Service does not answer on the nodes", remedy: "give the alias to the machine that it points to"},
	TooManyHosts:        {event: "HostSkipped", cause: "the object has over 5000 hosts, so this one and those after it are left out", remedy: "spread them over several objects"},
	TooManyClasses:      {event: "HostSkipped", cause: "an object's classes count up to 16, of 253 characters each", remedy: "name only the classes that serve it"},
	TooManyServices:     {event: "HostSkipped", cause: "the endpoints of 500 older Services are followed already, so this one's names neither come nor go", remedy: "list the hosts on fewer Services, or use a NodePort with externalTrafficPolicy: Cluster"},
	DomainTwice:         {event: "HostSkipped", cause: "it ends in .cern.ch twice", remedy: "give the domain once"},
	UnclearDomain:       {event: "HostSkipped", cause: "it is neither a host in .cern.ch nor plainly one of another domain", remedy: "write the host alone and in full, such as shop.cern.ch"},
	BadSet:              {event: "HostSkipped", cause: "it cannot be the name of a set, so the server leaves none", remedy: "part the sets in landb.cern.ch/set with commas, and leave out comments"},
	BadClass:            {event: "HostSkipped", cause: "it cannot be the name of a class, so no name leaves the node for its pool", remedy: "correct landb.cern.ch/ingress-class"},
	BadApproval:         {event: "HostSkipped", cause: "it is not the id of a hold, so it approves nothing", remedy: "use the approve command, or the id that status shows"},
	NoExternalIP:        {event: "HostSkipped", cause: "no ingress node has any of the Service's externalIPs", remedy: "list an ingress node's address there, or remove them to follow the pods"},
	KeyOfNodes:          {event: "HostSkipped", cause: "this key belongs on a Node", remedy: "move it there, or list this object's hosts in the annotation landb.cern.ch/hosts"},
	KeyOfSources:        {event: "HostSkipped", cause: "this key belongs on an Ingress, a route, a Gateway or a Service", remedy: "move it there, or list a Node's own names in the annotation landb.cern.ch/aliases"},
	KeyOfPools:          {event: "HostSkipped", cause: "this key belongs on a Node or a Service", remedy: "set spec.ingressClassName, or the Gateway's class, instead"},
	KeyNotListed:        {event: "HostSkipped", cause: "--host-annotations leaves this key out", remedy: "add it there, or use a key that is listed"},
	KeyAsLabel:          {event: "HostSkipped", cause: "this key belongs among the annotations, not the labels", remedy: "set it with kubectl annotate"},
	UnknownKey:          {event: "HostSkipped", cause: "there is no such key", remedy: "under landb.cern.ch/, a Node takes set, aliases, host, ingress-class, exclude, withdraw and approve-removal, and other objects take hosts and exclude"},
	Solver:              {cause: "it is cert-manager's solver for a host that another object names", remedy: "see that object, which decides where the host is published"},

	Delayed:         {label: LabelDelayed, event: "AliasLeaving", cause: "it goes when --removal-delay ends", remedy: "ask for it again to keep it"},
	EndpointGrace:   {word: "Delayed", label: LabelDelayed, cause: "it stays for --not-serving-grace", remedy: "run a ready pod of the Service on the node"},
	NoEndpoint:      {label: LabelLastCopy, cause: "it stays until a better node has it", remedy: "run a ready pod of the Service on an ingress node"},
	DNSLag:          {word: "Delayed", cause: "the set stays until --dns-lag after the node's last shared name", remedy: "declare it in landb.cern.ch/set to keep it"},
	SetByHand:       {word: "Held", label: LabelHeld, event: "RemovalHeld", cause: "it was set by hand", remedy: "run the plan command for the annotations that keep it"},
	SettingsChanged: {word: "Held", label: LabelHeld, event: "RemovalHeld", cause: "the agent has restarted with other settings", remedy: "put the settings back to keep it"},
	MostNames:       {word: "Held", label: LabelHeld, event: "RemovalHeld", cause: "most of the server's names would go at once", remedy: "ask for the names again to keep them"},
	LastCopy:        {label: LabelLastCopy, event: "RemovalHeld", cause: "no better node has it", remedy: "put the node's label or pool back, or add an ingress node"},

	Withdrawing:       {cause: "its server has not let go of the shared names yet", remedy: "wait a moment; if it lasts, read the node's last error"},
	Withdrawn:         {event: "NodeWithdrawn", cause: "it leaves the shared names to better nodes", remedy: "remove the cause to have it take them back"},
	WithdrawalBlocked: {label: LabelLastCopy, event: "WithdrawalBlocked", cause: "it keeps the names that no better node has", remedy: "add or uncordon an ingress node that serves them"},
	Kept:              {event: "NodeKept", cause: "the node is not Ready, and keeps what no better node has", remedy: "bring the node back, or add an ingress node"},
	NotReady:          {cause: "the node is not Ready", remedy: "bring the node back"},

	NotRequested:       {cause: "no object asks for it", remedy: "add the host to an Ingress, to a Service's annotation landb.cern.ch/hosts, or to a Node's annotation landb.cern.ch/aliases; Services are read only under --publish-services, and Gateways and routes under --gateway-class"},
	NoReadyIngressNode: {cause: "there is no Ready ingress node", remedy: "bring one back, or give a Ready node a label from --ingress-node-labels, and no landb.cern.ch/exclude"},
	NoNodeInPool:       {cause: "no Ready ingress node is in the pool of its class", remedy: "bring a node of the pool back, add the class to landb.cern.ch/ingress-class on a Ready ingress node, or give the object a class that one serves"},
	NoReadyEndpoint:    {cause: "the Service has no ready endpoint on any ingress node of its pool", remedy: "run a ready pod of the Service on one, or use a NodePort with externalTrafficPolicy: Cluster"},
	NodeNotReady:       {cause: "the node that asks for it is not Ready", remedy: "bring the node back, or give the name to another"},
	HandedOver:         {word: "Withdrawn", cause: "the nodes that could carry it have landb.cern.ch/withdraw: always", remedy: "to take the names back, run withdraw --all --undo"},
	ServerNotFound:     {cause: "the server cannot be found", remedy: "check the Node's spec.providerID, and the project and region of the credentials"},
	Refused:            {event: "AliasRefused", cause: "LANDB refused it", remedy: "free the name if another device has it, or choose another; the agent keeps retrying"},
	TakesNoWrite:       {word: "Refused", cause: "LANDB takes no write", remedy: "check that Nova and LANDB work, since the name need not be at fault; the agent keeps retrying"},
	Inconclusive:       {word: "Refused", cause: "either another device has the name, or LANDB takes no write", remedy: "check that Nova and LANDB work, then look the name up in LANDB; the agent keeps retrying"},
	Collides:           {cause: "another server has the entry that a node is to take", remedy: "remove it there, or use other numbers"},
	OverQuota:          {cause: "the metadata quota leaves it out", remedy: "ask for a higher metadata_items quota, or publish fewer names"},
	SyncFailed:         {event: "SyncFailed", cause: "the agent is failing", remedy: "remove the cause of that error; the agent keeps retrying"},
	Unknown:            {cause: "no report tells what is published", remedy: "check that an agent runs there; with OpenStack credentials, explain reads the servers themselves"},
	Pending:            {cause: "the agent has not written it yet", remedy: "wait a moment; if it lasts, check that an agent runs there, and read its log and the Node's Events"},
	Stale:              {cause: "the agent has not removed it yet", remedy: "wait a moment; if it lasts, check that agents run, and read the Node's Events and the leader's log"},
	NotServed:          {cause: "no node that has it serves it", remedy: "mend that on one of them, or add an ingress node that serves it"},
	NotListening:       {cause: "no node that has it passes the port or controller check", remedy: "start the ingress controller there, or give its ports in --serving-ports, or its Service in --ingress-service"},
	SetsMissing:        {cause: "the server lacks a set, so its firewall may be closed", remedy: "check that an agent runs there, that LANDB has the set, and that the project may join it"},
	DNSDiffers:         {cause: "DNS does not give the addresses of its servers", remedy: "wait, since DNS follows LANDB in about 15 minutes; if it lasts, look the name up in LANDB"},

	Published: {cause: "a server carries it"},
	Ready:     {cause: "no rule keeps a name on the node or off it"},
	Leaving:   {cause: "it is no ingress node any more"},
	Forgotten: {cause: "no Node has this server any more"},
}

// All returns every reason of the table, sorted.
func All() []Reason { return slices.Sorted(maps.Keys(table)) }

// Word returns the state that users are shown.
func (r Reason) Word() string { return cmp.Or(table[r].word, string(r)) }

// Label returns how a name that waits for this reason is counted, or "" if it is not.
func (r Reason) Label() Label { return table[r].label }

// Event returns the Event that tells of the reason, or "" if none does.
func (r Reason) Event() Event { return table[r].event }

// Cause returns the reason in words.
func (r Reason) Cause() string { return table[r].cause }

// Remedy returns what the user can do about it.
func (r Reason) Remedy() string { return table[r].remedy }
