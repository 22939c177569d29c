// Package reason has each reason that users are given, with its words and its remedy.
package reason

// Reason says why something that was asked for is not published. The values
// appear in JSON output. The zero value means that nothing stands in the way.
type Reason string

// Reasons that are the user's choice, and are passed over quietly.
const (
	OtherDomain      Reason = "OtherDomain"
	Excluded         Reason = "Excluded"
	ClassNotAdmitted Reason = "ClassNotAdmitted"
	NotAccepted      Reason = "NotAccepted"
	NoListenerSet    Reason = "NoListenerSet"
	UnknownParent    Reason = "UnknownParent"
	WildcardListener Reason = "WildcardListener"
)

// Reasons that are probably a mistake, and are reported.
const (
	Wildcard       Reason = "Wildcard"
	TooLong        Reason = "TooLong"
	ReservedSuffix Reason = "ReservedSuffix"
	InvalidName    Reason = "InvalidName"
	NodeName       Reason = "NodeName"
	NameTaken      Reason = "NameTaken"
	NotIngressNode Reason = "NotIngressNode"
	SetsTooLong    Reason = "SetsTooLong"
	BadExclusion   Reason = "BadExclusion"
	BadWithdrawal  Reason = "BadWithdrawal"

	LoadBalancerService Reason = "LoadBalancerService"
	ExternalNameService Reason = "ExternalNameService"
	TooManyHosts        Reason = "TooManyHosts"
	TooManyClasses      Reason = "TooManyClasses"
	TooManyServices     Reason = "TooManyServices"
)

var explanations = map[Reason]struct{ cause, remedy string }{
	OtherDomain:      {"it is not in .cern.ch", "use a host in .cern.ch, or publish this one with its own DNS provider"},
	Excluded:         {"the object opts out", "remove the annotation landb.cern.ch/exclude"},
	ClassNotAdmitted: {"its class is not admitted", "give the object a class in --ingress-class or --gateway-class, or add its class there"},
	NotAccepted:      {"no Gateway has accepted the route for this host", "check the route's status and the listener's hostname"},
	Wildcard:         {"LANDB has no wildcard aliases", "list each host by name"},
	TooLong:          {"it has a label over 63 characters, or is over 246 in all", "shorten it"},
	ReservedSuffix:   {`it contains "--load-", which LANDB reads as a number`, "choose another name"},
	InvalidName:      {"it is not a valid DNS name", "use letters, digits and inner hyphens only"},
	NodeName:         {"it is the name of a node", "choose another name"},
	NameTaken:        {"an Ingress, a route or another node asks for that name", "choose another name, or remove this one"},
	NotIngressNode:   {"only an ingress node gets a host of its own", "use the annotation landb.cern.ch/aliases"},
	SetsTooLong:      {"the list of sets is over 255 characters, so the server keeps the sets it has", "shorten landb.cern.ch/set"},
	BadExclusion:     {"landb.cern.ch/exclude is neither true nor false, so nothing is excluded", `set it to "true" or remove it`},
	BadWithdrawal:    {"landb.cern.ch/withdraw is neither true nor false, so it withdraws nothing", `set it to "true" or remove it`},

	NoListenerSet:       {"its ListenerSet is missing, or no Gateway has accepted that", "check the ListenerSet's status, and that the agents may list listenersets"},
	UnknownParent:       {"the route's parent is of an unknown kind, neither a Gateway nor a ListenerSet", "give spec.parentRefs one of those, or annotate the proxy's Service with the host"},
	WildcardListener:    {"a wildcard listener only lets routes attach", "name the host in a route"},
	LoadBalancerService: {"a LoadBalancer Service answers on its load balancer, not on the nodes", "set the name as a tag on the load balancer, or use a NodePort Service"},
	ExternalNameService: {"an ExternalName Service does not answer on the nodes", "give the alias to the machine that it points to"},
	TooManyHosts:        {"the object has over 5000 hosts, so this one and those after it are left out", "spread them over several objects"},
	TooManyClasses:      {"an object's classes count up to 16, of 253 characters each", "name only the classes that serve it"},
	TooManyServices:     {"the endpoints of 500 older Services are followed already, so this one's names neither come nor go", "list the hosts on fewer Services, or use a NodePort with externalTrafficPolicy: Cluster"},
}

// Cause returns the reason in words.
func (r Reason) Cause() string { return explanations[r].cause }

// Remedy returns what the user can do about it.
func (r Reason) Remedy() string { return explanations[r].remedy }
