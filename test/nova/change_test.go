package nova_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/test/internal/standin"
)

// wrapped is a Writer that is no Client, as callers have.
type wrapped struct{ nova.Writer }

func logTo(t *testing.T, output *strings.Builder) context.Context {
	return klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(output))))
}

func TestAWriteIsConfirmedAgainAfterALogin(t *testing.T) {
	errRevoked := errors.New("the claim was revoked")
	logIn := func(t *testing.T, r rig) { must(t, r.get(t.Context())) }
	slowLogin := standin.Always(isLogin, standin.Slow(5*time.Second))
	for name, tc := range map[string]struct {
		arrange       func(*testing.T, rig)
		confirmations int
	}{
		"a token at hand": {logIn, 1},
		"the first login": {func(_ *testing.T, r rig) { r.cloud.Inject(slowLogin) }, 2},
		"another call's login": {func(t *testing.T, r rig) {
			r.cloud.Inject(slowLogin)
			go func() { _ = r.get(t.Context()) }()
			synctest.Wait()
		}, 2},
		"a 401": {func(t *testing.T, r rig) {
			logIn(t, r)
			r.cloud.ExpireTokens()
			r.cloud.Inject(slowLogin)
		}, 2},
		"a slow 401, while another call logs in": {func(t *testing.T, r rig) {
			logIn(t, r)
			r.cloud.ExpireTokens()
			r.cloud.Inject(standin.Times(1, standin.Call.IsWrite, standin.Slow(5*time.Second)))
			time.AfterFunc(time.Second, func() { _ = r.get(t.Context()) })
		}, 2},
	} {
		for verb, call := range map[string]landb.Call{"POST": {Post: landb.Metadata{"landb-alias": "new"}}, "DELETE": {Delete: "landb-alias"}} {
			for outcome, revoke := range map[string]bool{"held": false, "revoked meanwhile": true} {
				t.Run(name+", "+verb+", "+outcome, func(t *testing.T) {
					withRig(t, func(t *testing.T, r rig) {
						from := landb.Metadata{"landb-alias": "old"}
						r.server.SetMetadata(from)
						tc.arrange(t, r)
						var output strings.Builder
						began, confirmations := time.Now(), 0
						after, err := nova.Change{Server: r.id, From: from, Calls: []landb.Call{call}, Confirm: func(context.Context) error {
							if confirmations++; revoke && time.Since(began) > time.Second {
								return errRevoked
							}
							return nil
						}}.Apply(logTo(t, &output), wrapped{r.Client})
						synctest.Wait()

						wantCount(t, "confirmations", confirmations, tc.confirmations)
						applied := len(r.cloud.Calls().Where(func(c standin.Call) bool { return c.Applied }))
						if !revoke || tc.confirmations == 1 {
							must(t, err)
							wantCount(t, "writes", applied, 1)
						} else if !errors.Is(err, errRevoked) || applied > 0 || after["landb-alias"] != "old" || output.Len() > 0 {
							t.Errorf("got %v, %v after %d writes, and the log %q", after, err, applied, &output)
						}
					})
				})
			}
		}
	}
}

func TestAWriteThatChangesNoEntryLogsItsKeys(t *testing.T) {
	from := landb.Metadata{"landb-alias": "a", "landb-alias2": "a"}
	for want, call := range map[string]landb.Call{
		`deletedKey="landb-alias2"`:                  {Delete: "landb-alias2"},
		`writtenKeys=["k8s-landb-owner"]`:            {Post: landb.Metadata{"k8s-landb-owner": "c1"}},
		`writtenKeys=["landb-alias","landb-alias2"]`: {Post: from},
	} {
		withRig(t, func(t *testing.T, r rig) {
			var output strings.Builder
			change := nova.Change{Server: r.id, From: from, Calls: []landb.Call{call}, Confirm: func(context.Context) error { return nil }}
			if _, err := change.Apply(logTo(t, &output), r); err != nil || !strings.Contains(output.String(), want) {
				t.Errorf("got %v and the log %q, want %s", err, &output, want)
			}
		})
	}
}
