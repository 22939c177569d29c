// Package reason has each reason that users are given, and the one table of what is said of it.
package reason

// Reason says why a name or a node is not as Kubernetes asks. The values appear in
// JSON output and in stored reports. The zero value means that nothing stands in the way.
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
	Solver           Reason = "Solver"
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
	DomainTwice         Reason = "DomainTwice"
	UnclearDomain       Reason = "UnclearDomain"
	BadSet              Reason = "BadSet"
	BadClass            Reason = "BadClass"
	BadApproval         Reason = "BadApproval"
	NoExternalIP        Reason = "NoExternalIP"
	KeyOfNodes          Reason = "KeyOfNodes"
	KeyOfSources        Reason = "KeyOfSources"
	KeyOfPools          Reason = "KeyOfPools"
	KeyNotListed        Reason = "KeyNotListed"
	KeyAsLabel          Reason = "KeyAsLabel"
	UnknownKey          Reason = "UnknownKey"
)

// Reasons for which a name or a set that is to go is still on its server.
const (
	Delayed         Reason = "Delayed"
	EndpointGrace   Reason = "EndpointGrace"
	NoEndpoint      Reason = "NoEndpoint"
	DNSLag          Reason = "DNSLag"
	SetByHand       Reason = "SetByHand"
	SettingsChanged Reason = "SettingsChanged"
	MostNames       Reason = "MostNames"
	LastCopy        Reason = "LastCopy"
)

// Reasons for which a node does not carry the names of its pool, or should not.
const (
	Withdrawing       Reason = "Withdrawing"
	Withdrawn         Reason = "Withdrawn"
	WithdrawalBlocked Reason = "WithdrawalBlocked"
	Kept              Reason = "Kept"
	NotReady          Reason = "NotReady"
)

// Reasons for which a name that is asked for does not answer, or not everywhere.
const (
	NotRequested       Reason = "NotRequested"
	NoReadyIngressNode Reason = "NoReadyIngressNode"
	NoNodeInPool       Reason = "NoNodeInPool"
	NoReadyEndpoint    Reason = "NoReadyEndpoint"
	NodeNotReady       Reason = "NodeNotReady"
	HandedOver         Reason = "HandedOver"
	ServerNotFound     Reason = "ServerNotFound"
	Refused            Reason = "Refused"
	TakesNoWrite       Reason = "TakesNoWrite"
	Inconclusive       Reason = "Inconclusive"
	Collides           Reason = "Collides"
	OverQuota          Reason = "OverQuota"
	SyncFailed         Reason = "SyncFailed"
	Unknown            Reason = "Unknown"
	Pending            Reason = "Pending"
	Stale              Reason = "Stale"
	NotServed          Reason = "NotServed"
	NotListening       Reason = "NotListening"
	SetsMissing        Reason = "SetsMissing"
	DNSDiffers         Reason = "DNSDiffers"
)

// States in which nothing need be wrong.
const (
	Published Reason = "Published"
	Ready     Reason = "Ready"
	Leaving   Reason = "Leaving"
	Forgotten Reason = "Forgotten"
)
