package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"landb-alias-agent/agent/nova"
)

// login is the keys of a Secret or else the OS_* variables of an openrc.
type login struct {
	secret    map[string]string
	variables []string
}

func isOpenStack(variable string) bool { return strings.HasPrefix(variable, "OS_") }

func readLogin(ctx context.Context, s settings) (l login, err error) {
	if s.cloudConf != "" {
		text, err := os.ReadFile(s.cloudConf)
		return login{secret: map[string]string{"cloud.conf": string(text)}}, err
	}
	if s.secretDir != "" {
		return readSecret(s.secretDir)
	}
	// An openrc is a shell script, and may ask for the password.
	shell := exec.CommandContext(ctx, "bash", "-c", `source "$1" >&2 && env -0`, "bash", s.openrc)
	shell.Env, shell.Stdin, shell.Stderr = slices.DeleteFunc(os.Environ(), isOpenStack), os.Stdin, os.Stderr
	out, err := shell.Output()
	if err != nil {
		return l, fmt.Errorf("-openrc %s: %w", s.openrc, err)
	}
	for variable := range strings.SplitSeq(string(out), "\x00") {
		if isOpenStack(variable) {
			l.variables = append(l.variables, variable)
		}
	}
	return l, nil
}

func readSecret(dir string) (login, error) {
	l := login{secret: map[string]string{}}
	files, err := os.ReadDir(dir)
	if err != nil {
		return l, err
	}
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return l, err
		}
		l.secret[file.Name()] = string(text)
	}
	return l, nil
}

// overrides returns what the agents need on top of the DaemonSet's variables.
func (l login) overrides() []string {
	env := slices.Clone(l.variables)
	if l.secret == nil {
		env = append(env, "LANDB_CLOUD_CONFIG_SECRET")
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			env = append(env, variable)
		}
	}
	return env
}

// client replaces this process's OS_* variables, which is where a client reads them.
func (l login) client(ctx context.Context) (*nova.Client, error) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); isOpenStack(name) {
			if err := os.Unsetenv(name); err != nil {
				return nil, err
			}
		}
	}
	for _, variable := range l.variables {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	var options nova.Options
	if l.secret != nil {
		options.Secret = func(context.Context) (map[string][]byte, error) {
			data := map[string][]byte{}
			for key, text := range l.secret {
				data[key] = []byte(text)
			}
			return data, nil
		}
	}
	return nova.New(ctx, options)
}
