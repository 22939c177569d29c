package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"landb-alias-agent/test/internal/standin"
)

func TestRefusesAnythingButScratchServersAndNamedCredentials(t *testing.T) {
	cloud := standin.New()
	t.Cleanup(cloud.Close)
	if err := cloud.Listen("127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	cloud.AddServer("a")
	cloud.AddServer("b")
	cloud.AddServer("live").SetMetadata(map[string]string{"landb-alias": "shop"})
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "my credentials")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	conf := file(cloud.Credentials().TrustCloudConf())
	openrc := file("export '" + strings.Join(cloud.Credentials().Env(), "' '") + "'\n")

	for _, tc := range []struct {
		settings settings
		want     string
	}{
		{settings{cloudConf: conf, servers: []string{"a", "b", "live"}}, "live is no scratch server"},
		{settings{openrc: openrc, servers: []string{"a", "b", "live"}}, "live is no scratch server"},
		{settings{cloudConf: conf, servers: []string{"a", "b", "A"}}, "A is named twice"},
		{settings{cloudConf: conf, servers: []string{"a", "b", "c"}}, `is named "c"`},
		{settings{cloudConf: conf, servers: []string{"a", "b"}}, "three scratch servers"},
		{settings{servers: []string{"a", "b", "live"}}, "one of -cloud-conf, -secret and -openrc"},
		{settings{secretDir: filepath.Dir(conf), servers: []string{"a", "b", "live"}}, `only ["my credentials"]`},
		{settings{cloudConf: conf, callsOnly: true, servers: []string{"live"}}, "live is no scratch server"},
		{settings{openrc: file(""), servers: []string{"a", "b", "live"}}, "no OpenStack credentials"},
	} {
		for _, variable := range cloud.Credentials().Env() {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		tc.settings.set = "SCRATCH"
		if err := run(t.Context(), tc.settings); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %v, want %q", tc.settings, err, tc.want)
		}
	}
	if writes := cloud.Calls().Writes(); len(writes) > 0 {
		t.Errorf("it wrote:\n%s", writes)
	}
}
