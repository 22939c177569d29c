package nova_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"landb-alias-agent/agent/nova"
	"landb-alias-agent/test/internal/standin"
)

var cloudConfs = map[string]func(standin.Credentials) string{
	"trust":                  standin.Credentials.TrustCloudConf,
	"user":                   standin.Credentials.UserCloudConf,
	"application credential": standin.Credentials.AppCredentialCloudConf,
}

func forEachLogin(t *testing.T, test func(*testing.T, rig, func(standin.Credentials) string)) {
	t.Helper()
	for name, conf := range cloudConfs {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r rig) {
				r.use(t, conf(r.cloud.Credentials()))
				test(t, r, conf)
			})
		})
	}
}

func TestExpiredTokensAreRenewedOnceForAll(t *testing.T) {
	forEachLogin(t, func(t *testing.T, r rig, _ func(standin.Credentials) string) {
		r.cloud.Inject(standin.Always(isLogin, standin.Slow(time.Second)))
		for round := 1; round <= 3; round++ {
			var calls sync.WaitGroup
			for range 32 {
				calls.Go(func() {
					if err := r.post(t.Context()); err != nil {
						t.Error(err)
					}
				})
			}
			calls.Wait()
			wantCount(t, "logins", r.cloud.Logins(), round)
			time.Sleep(2 * time.Hour)
		}
	})
}

func TestWrongCredentialsCauseTenLoginsInAnHour(t *testing.T) {
	forEachLogin(t, func(t *testing.T, r rig, conf func(standin.Credentials) string) {
		wrong := r.cloud.Credentials()
		wrong.Password, wrong.AppCredentialID = "wrong", "unknown"
		r.use(t, conf(wrong))
		for range 3600 {
			err := r.post(t.Context())
			wantError(t, err, nova.Outage, "Keystone answered 40")
			wantCount(t, "pause asked of the caller", int(nova.RetryAfter(err)), 0)
			time.Sleep(time.Second)
		}
		wantCount(t, "logins in the first hour", r.cloud.Logins(), 10)

		r.cloud.ResetCalls()
		for range 4 {
			time.Sleep(15 * time.Minute)
			wantError(t, r.get(t.Context()), nova.Outage, "check ")
		}
		wantCount(t, "logins 15 minutes apart", r.cloud.Logins(), 4)

		r.secret.set(conf(r.cloud.Credentials()))
		time.Sleep(5 * time.Second)
		must(t, r.get(t.Context()))
	})
}

func TestATrustWhoseCreatorHasLeftIsRefused(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.cloud.SetUserDisabled(true)
		for range 3600 {
			wantError(t, r.get(t.Context()), nova.Outage, "the user who created the trust is disabled or has lost their role")
			time.Sleep(time.Second)
		}
		wantCount(t, "logins in the first hour", r.cloud.Logins(), 10)
		r.cloud.SetUserDisabled(false)
		time.Sleep(15 * time.Minute)
		must(t, r.get(t.Context()))
	})
}

func TestATokenServesUntilItExpires(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		token, c := r.cloud.IssueToken(), r.cloud.Credentials()
		setVariables(t, "OS_AUTH_TYPE=v3fedkerb", "OS_AUTH_URL="+c.AuthURL, "OS_PROJECT_ID="+c.ProjectID, "OS_TOKEN="+token)
		var err error
		r.Client, err = nova.New(t.Context(), nova.Options{Transport: r.cloud})
		must(t, err)
		r.cloud.Inject(standin.Times(1, isLogin, standin.Respond(500, http.Header{"X-Openstack-Request-Id": {token}}, "")))
		wantError(t, r.get(t.Context()), nova.Outage, "(***)")
		must(t, r.post(t.Context()))
		time.Sleep(time.Hour)
		for range 2 {
			wantError(t, r.get(t.Context()), nova.Outage, "check that OS_TOKEN has not expired")
		}
		wantCount(t, "logins", r.cloud.Logins(), 3)
	})
}

func TestRotationCostsNoFailedLogin(t *testing.T) {
	forEachLogin(t, func(t *testing.T, r rig, conf func(standin.Credentials) string) {
		must(t, r.get(t.Context()))
		time.Sleep(time.Minute)
		r.cloud.RotatePassword()
		r.cloud.ExpireTokens()
		r.secret.set(conf(r.cloud.Credentials()))
		must(t, r.post(t.Context()))
		wantCount(t, "logins", r.cloud.Logins(), 2)
	})
}

func TestAnOutageOfKeystoneIsNoRefusal(t *testing.T) {
	forEachLogin(t, func(t *testing.T, r rig, _ func(standin.Credentials) string) {
		for _, fault := range []standin.Fault{standin.Drop(), standin.Hang(), standin.ProxyError(403), standin.ProxyError(404), standin.ProxyError(503)} {
			r.cloud.Inject(standin.Times(1, isLogin, fault))
			wantError(t, r.get(t.Context()), nova.Outage, "logging in")
		}
		must(t, r.get(t.Context()))
	})
}

func TestReload(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		other := r.cloud.OtherCredentials().UserCloudConf()
		r.use(t, other)
		reload := func(conf string) error {
			r.secret.set(conf)
			time.Sleep(5 * time.Second)
			for range 10 {
				r.Reload(t.Context())
			}
			return r.get(t.Context())
		}
		r.secret.reads = 0
		wantError(t, r.get(t.Context()), nova.Gone, "")
		wantError(t, reload("# only a comment is new\n"+other), nova.Gone, "")
		wantError(t, reload("malformed"), nova.Gone, "")
		wantCount(t, "logins", r.cloud.Logins(), 1)
		must(t, reload(r.cloud.Credentials().TrustCloudConf()))
		wantCount(t, "reads of the Secret", r.secret.reads, 3)
	})
}

func TestACancelledLoginFailsOnlyItsCaller(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.cloud.Inject(standin.Times(1, isLogin, standin.Hang()))
		ctx, cancel := context.WithCancel(t.Context())
		first, second := make(chan error), make(chan error)
		go func() { first <- r.get(ctx) }()
		synctest.Wait()
		go func() { second <- r.get(t.Context()) }()
		synctest.Wait()
		cancel()
		if err := <-first; !errors.Is(err, context.Canceled) {
			t.Errorf("the cancelled call gave %v", err)
		}
		must(t, <-second)
	})
}

func TestAnOldCatalogIsReplacedWhenNovaIsAway(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.cloud.Inject(standin.Always(standin.Call.IsNova, standin.Drop()))
		for range 90 {
			wantError(t, r.get(t.Context()), nova.Outage, "")
			time.Sleep(time.Minute)
		}
		wantCount(t, "logins", r.cloud.Logins(), 2)
	})
}

func TestChoosingTheEndpoint(t *testing.T) {
	two := standin.Catalog{OtherRegions: []string{"pdc"}}
	for name, tc := range map[string]struct {
		catalog           standin.Catalog
		conf, want, fails string
	}{
		"the only region":   {conf: "region=", want: "cern/public"},
		"one of two":        {catalog: two, conf: "region=CERN", want: "cern/public"},
		"the other":         {catalog: two, conf: "region=pdc\nos-endpoint-type=internalURL", want: "pdc/internal"},
		"with a project id": {catalog: standin.Catalog{ProjectID: true}, want: "cern/public"},
		"without a version": {catalog: standin.Catalog{Unversioned: true}, want: "cern/public"},
		"two, none chosen":  {catalog: two, conf: "region=", fails: "several regions: set region"},
		"no such region":    {conf: "region=mars", fails: `no public compute endpoint for region "mars"`},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r rig) {
				r.cloud.SetCatalog(tc.catalog)
				r.use(t, r.cloud.Credentials().TrustCloudConf()+"\n[Global]\n"+tc.conf)
				err := r.list(t.Context())
				if tc.fails != "" {
					wantError(t, err, nova.Outage, tc.fails)
					return
				}
				must(t, err)
				if c := r.cloud.Calls().Nova()[0]; c.Region+"/"+c.Interface != tc.want {
					t.Errorf("called %s/%s", c.Region, c.Interface)
				}
			})
		})
	}
}

func TestPrivateCA(t *testing.T) {
	cloud := standin.New()
	defer cloud.Close()
	must(t, cloud.ListenTLS("127.0.0.1:0"))
	file := filepath.Join(t.TempDir(), "on-disk.pem")
	must(t, os.WriteFile(file, cloud.CAPEM(), 0o600))
	try := func(o nova.Options) error {
		c, err := nova.New(t.Context(), o)
		must(t, err)
		_, err = c.Quota(t.Context())
		return err
	}
	withLine := func(line string) nova.Options {
		conf := cloud.Credentials().TrustCloudConf() + "\n[Global]\n" + line
		return nova.Options{Secret: func(context.Context) (map[string][]byte, error) {
			return map[string][]byte{"cloud.conf": []byte(conf), "in-secret.crt": cloud.CAPEM()}, nil
		}}
	}
	must(t, try(withLine("ca-file=/host/in-secret.crt")))
	must(t, try(withLine("ca-file="+file)))
	must(t, try(withLine("ca-file=\ntls-insecure=true")))
	wantError(t, try(withLine("ca-file=/host/nowhere.crt")), nova.Outage, "for a private CA, check ca-file")

	setVariables(t, append(cloud.Credentials().Env(), "OS_CACERT="+file)...)
	must(t, try(nova.Options{}))
}

func TestSecretsStayHiddenEvenIfEchoed(t *testing.T) {
	forEachLogin(t, func(t *testing.T, r rig, conf func(standin.Credentials) string) {
		r.cloud.SetPassword(`tell-tale<"\é`)
		r.use(t, conf(r.cloud.Credentials()))
		var output strings.Builder
		ctx := klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Verbosity(10), textlogger.Output(&output))))

		login, secret := "", r.cloud.Credentials().Password
		if strings.Contains(r.secret.conf, "application-credential") {
			secret = r.cloud.Credentials().AppCredentialSecret
		}
		for _, victim := range []func(standin.Call) bool{isLogin, standin.Call.IsNova} {
			for _, status := range []int{200, 302, 400, 401, 500} {
				remove := r.cloud.Inject(func(c standin.Call) standin.Fault {
					if isLogin(c) {
						login = c.Body
					}
					if !victim(c) {
						return nil
					}
					echo := c.Token + url.QueryEscape(secret) + login
					body, _ := json.Marshal(map[string]map[string]string{"error": {"message": echo}})
					return standin.Respond(status, http.Header{"X-Openstack-Request-Id": {echo}, "Location": {"%" + echo}}, string(body))
				})
				err := r.post(ctx)
				wantError(t, err, nova.KindOf(err), "")
				for ; err != nil; err = errors.Unwrap(err) {
					fmt.Fprintf(&output, "%v %#v\n", err, err)
				}
				remove()
				time.Sleep(time.Minute)
			}
		}
		must(t, r.post(ctx))

		if !strings.Contains(output.String(), "***") || !strings.Contains(output.String(), "Called OpenStack") {
			t.Fatalf("nothing was echoed or logged:\n%s", &output)
		}
		for _, secret := range append(r.cloud.Secrets(), "tell-tale") {
			if strings.Contains(output.String(), secret) {
				t.Errorf("%q is in the output", secret)
			}
		}
	})
}

func TestANewTokenNeverGoesToTheOldEndpoint(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		must(t, r.get(t.Context()))
		r.cloud.SetCatalog(standin.Catalog{ProjectID: true})
		r.cloud.ExpireTokens()
		r.cloud.ResetCalls()
		wantError(t, r.post(t.Context()), nova.Outage, "the compute endpoint has changed")
		wantCount(t, "calls to the old endpoint", len(r.cloud.Calls().Nova()), 1)
		must(t, r.post(t.Context()))
		wantCount(t, "logins", r.cloud.Logins(), 1)
	})
}

func TestCallsThatWaitForALoginShareItsFailure(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.cloud.Inject(standin.Always(isLogin, standin.Hang()))
		began := time.Now()
		var calls sync.WaitGroup
		for range 32 {
			calls.Go(func() { wantError(t, r.get(t.Context()), nova.Outage, "logging in: no answer in 60 s") })
		}
		calls.Wait()
		wantCount(t, "seconds", int(time.Since(began).Seconds()), 60)
		wantCount(t, "logins", r.cloud.Logins(), 1)
	})
}
