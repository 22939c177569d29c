package settings

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/runtime"

	"landb-alias-agent/agent/source"
)

const envPrefix = "LANDB_"

// otherVariables are read when a flag is given neither itself nor as its LANDB_ variable.
var otherVariables = map[string]string{
	"node-name":     "NODE_NAME",
	"namespace":     "POD_NAMESPACE",
	"ingress-class": "CONTROLLER_INGRESS_CLASS",
}

// Variable returns the name of a flag's environment variable.
func Variable(flag string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// ReadEnvironment fills in the settings that the command line has left out.
// A variable that is empty counts as unset.
func (s *Settings) ReadEnvironment(environ []string) error {
	env := map[string]string{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = source.Unquote(value)
	}
	var errs []error
	known := map[string]bool{}
	s.Flags.VisitAll(func(f *pflag.Flag) {
		known[Variable(f.Name)] = true
		for _, name := range []string{Variable(f.Name), otherVariables[f.Name]} {
			if value := env[name]; value != "" && !f.Changed {
				if err := s.Flags.Set(f.Name, value); err != nil {
					errs = append(errs, fmt.Errorf("%s: %w", name, err))
					return
				}
			}
		}
	})
	for _, pair := range environ {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, envPrefix) && !known[name] {
			s.misspelt = append(s.misspelt, name)
		}
	}
	return errors.Join(errs...)
}

// value is a flag that is checked as it is set.
type value[T any] struct {
	target *T
	parse  func(string) (T, error)
	text   string
}

func (v *value[T]) String() string { return v.text }
func (v *value[T]) Type() string   { return "string" }

func (v *value[T]) Set(text string) (err error) {
	v.text = source.Unquote(text)
	*v.target, err = v.parse(v.text)
	return err
}

func newValue[T any](target *T, initial string, parse func(string) (T, error)) *value[T] {
	v := &value[T]{target: target, parse: parse}
	runtime.Must(v.Set(initial))
	return v
}

func define[T any](flags *pflag.FlagSet, target *T, name, initial, usage string, parse func(string) (T, error)) {
	flags.Var(newValue(target, initial, parse), name, usage)
}

// list is a flag whose first use replaces the default, and whose further uses add up.
// However its items were typed, its value has them between commas.
type list struct {
	pflag.Value
	split func(string) []string
	given []string
}

func (l *list) Set(text string) error {
	l.given = l.split(strings.Join(append(l.given, text), "\n"))
	for _, item := range l.given {
		if strings.HasPrefix(item, "#") { // between commas, its words would be items
			return fmt.Errorf("%q: leave comments out", item)
		}
	}
	return l.Value.Set(strings.Join(l.given, ","))
}

func defineList[T any](flags *pflag.FlagSet, target *T, name, initial, usage string, split func(string) []string, parse func(string) (T, error)) {
	flags.Var(&list{Value: newValue(target, initial, parse), split: split}, name, usage)
}
