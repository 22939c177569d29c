package daemon

import (
	"context"
	"os"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"landb-alias-agent/agent"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/leader"
	"landb-alias-agent/leader/landbalias"
)

// describer notes what is registered, which includes the metrics that have no series yet.
type describer struct {
	prometheus.Registerer
	descriptions chan *prometheus.Desc
}

func (d describer) MustRegister(collectors ...prometheus.Collector) {
	for _, c := range collectors {
		c.Describe(d.descriptions)
	}
}

func TestTheDocsListEveryMetricWithItsLabels(t *testing.T) {
	d := describer{descriptions: make(chan *prometheus.Desc, 100)}
	agent.New(agent.Config{Registerer: d})
	leader.New(leader.Config{Registerer: d})
	landbalias.New(landbalias.Config{Registerer: d})
	_, err := nova.New(t.Context(), nova.Options{Registerer: d, Secret: func(context.Context) (map[string][]byte, error) {
		return map[string][]byte{"cloud.conf": []byte("[Global]\nauth-url=http://127.0.0.1:1/v3\nuser-id=u\npassword=p\ntrust-id=t")}, nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	newRegistry().Describe(d.descriptions)
	close(d.descriptions)

	defined, documented := map[string]string{}, map[string]string{}
	for description := range d.descriptions {
		if m := regexp.MustCompile(`fqName: "(landb_\w+)".*variableLabels: \{(.*)\}\}`).FindStringSubmatch(description.String()); m != nil {
			defined[m[1]] = m[2]
		}
	}
	page, err := os.ReadFile("../../../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(landb_\\w+)(?:\\{(.*?)\\})?` ").FindAllStringSubmatch(string(page), -1) {
		documented[row[1]] = row[2]
	}
	if diff := cmp.Diff(defined, documented); diff != "" || len(defined) == 0 {
		t.Errorf("docs/metrics.md (-code +docs):\n%s", diff)
	}
}
