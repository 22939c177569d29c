package settings

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/pflag"
)

const (
	secretFlag    = "cloud-config-secret"
	clusterIDFlag = "cluster-id"
)

// Values are settings as they are typed, by the name of their flag.
type Values map[string]string

func values(flags *pflag.FlagSet, include func(*pflag.Flag) bool) Values {
	all := Values{}
	flags.VisitAll(func(f *pflag.Flag) {
		if include(f) {
			all[f.Name] = f.Value.String()
		}
	})
	return all
}

// Given returns the settings that were given, as flags or as variables.
func (s *Settings) Given() Values {
	return values(s.Flags, func(f *pflag.Flag) bool { return f.Changed })
}

// InEffect returns every setting that has a value, defaults included.
func (s *Settings) InEffect() Values {
	return values(s.Flags, func(f *pflag.Flag) bool { return f.Value.String() != "" })
}

// Record returns what a leader tells the commands. It has the defaults too, since theirs may differ.
func (s *Settings) Record() Values {
	return values(s.Flags, func(f *pflag.Flag) bool { return s.inheritable(f.Name) || f.Name == secretFlag })
}

func (s *Settings) inheritable(name string) bool {
	return s.policyFlags.Lookup(name) != nil || name == clusterIDFlag
}

// Inherit takes the policy and the cluster's id from a leader's record, and returns the settings that
// this changed. What was given wins. A setting that only one of the two releases knows is passed over.
func (s *Settings) Inherit(record Values) (Values, error) {
	taken := Values{}
	for _, name := range slices.Sorted(maps.Keys(record)) {
		if s.inheritable(name) {
			if err := s.inherit(name, record, taken); err != nil {
				return nil, err
			}
		}
	}
	return taken, nil
}

// InheritSecret is Inherit for the Secret with the credentials.
func (s *Settings) InheritSecret(record Values) (Values, error) {
	taken := Values{}
	return taken, s.inherit(secretFlag, record, taken)
}

func (s *Settings) inherit(name string, record, taken Values) error {
	f := s.Flags.Lookup(name)
	if text, recorded := record[name]; !recorded || f.Changed || f.Value.String() == text {
		return nil
	}
	if err := f.Value.Set(record[name]); err != nil {
		return fmt.Errorf("the agents run with --%s=%q, which this build cannot read: %w; use their release, or give the flag", name, record[name], err)
	}
	taken[name] = record[name]
	return nil
}
