package source

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/agent/reason"
)

const keyPrefix = "landb.cern.ch/"

// The annotations that users set. Some may be labels too.
const (
	// HostsAnnotation may leave out the domain, as a Node's annotations may. Other tools' keys may not.
	HostsAnnotation    = keyPrefix + "hosts"
	PoolAnnotation     = keyPrefix + "ingress-class"
	ExcludeAnnotation  = keyPrefix + "exclude"
	SetAnnotation      = keyPrefix + "set"
	HostAnnotation     = keyPrefix + "host"
	AliasesAnnotation  = keyPrefix + "aliases"
	WithdrawAnnotation = keyPrefix + "withdraw"
	ApproveAnnotation  = keyPrefix + "approve-removal"
)

// Declared returns the value of a key that may be an annotation or a label. The annotation wins.
func Declared(o metav1.Object, key string) (value string, found bool) {
	if value, found = o.GetAnnotations()[key]; !found {
		value, found = o.GetLabels()[key]
	}
	return value, found
}

// ReadSwitch is Switch for a declared key. A label with no value is not valid,
// since for other programs its presence alone turns something on.
func ReadSwitch(o metav1.Object, key string) (text string, on, valid bool) {
	text, found := Declared(o, key)
	_, annotated := o.GetAnnotations()[key]
	on, valid = Switch(text)
	return clip(text), on, valid && (text != "" || annotated || !found)
}

// Misplaced returns the keys of ours that mean nothing where they stand.
func (r Reader) Misplaced(o metav1.Object, as Object) []Skip {
	var skips []Skip
	check := func(keys map[string]string, label bool) {
		for key := range keys {
			if why := r.checkKey(key, as.Kind, label); why != "" {
				skips = append(skips, Skip{key, as, why})
			}
		}
	}
	check(o.GetAnnotations(), false)
	check(o.GetLabels(), true)
	slices.SortStableFunc(skips, func(a, b Skip) int { return strings.Compare(a.Value, b.Value) })
	return slices.Clone(skips[:min(len(skips), maxKeys)])
}

func (r Reader) checkKey(key, kind string, label bool) reason.Reason {
	ofNodes := slices.Contains([]string{SetAnnotation, HostAnnotation, AliasesAnnotation, WithdrawAnnotation, ApproveAnnotation}, key)
	mayBeLabel := slices.Contains([]string{SetAnnotation, PoolAnnotation, ExcludeAnnotation, WithdrawAnnotation}, key)
	listsHosts := kind != NodeKind && slices.Contains(r.HostAnnotations, key)
	switch {
	case len(key) < len(keyPrefix) || !strings.EqualFold(key[:len(keyPrefix)], keyPrefix), listsHosts && !label:
		return ""
	case key == HostsAnnotation && kind == NodeKind:
		return reason.KeyOfSources
	case ofNodes && kind != NodeKind:
		return reason.KeyOfNodes
	case key == PoolAnnotation && kind != NodeKind && kind != ServiceKind:
		return reason.KeyOfPools
	case key == HostsAnnotation && !listsHosts:
		return reason.KeyNotListed
	case !ofNodes && !mayBeLabel && !listsHosts:
		return reason.UnknownKey
	case label && !mayBeLabel:
		return reason.KeyAsLabel
	}
	return ""
}
