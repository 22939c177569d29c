package manifests_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"landb-alias-agent/test/internal/helm"
)

// rendering holds objects by "KIND NAMESPACE/NAME".
type rendering map[string]*unstructured.Unstructured

func byName(objects []*unstructured.Unstructured) rendering {
	r := rendering{}
	for _, o := range objects {
		r[o.GetKind()+" "+o.GetNamespace()+"/"+o.GetName()] = o
	}
	return r
}

// object decodes one object, which must be there.
func object[T any](t *testing.T, objects []*unstructured.Unstructured, key string) (typed T) {
	t.Helper()
	all := byName(objects)
	if all[key] == nil {
		t.Fatalf("no %s among %q", key, slices.Sorted(maps.Keys(all)))
	}
	text, err := all[key].MarshalJSON()
	check(t, err)
	check(t, json.Unmarshal(text, &typed))
	return typed
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// essence drops what the chart and the overlays may differ in: the Namespace,
// Helm's own labels, the order of variables, and the image, which `make image` edits.
func essence(t *testing.T, objects []*unstructured.Unstructured) rendering {
	t.Helper()
	r := byName(objects)
	delete(r, "Namespace /"+namespace)
	for _, o := range r {
		for _, label := range []string{"app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "helm.sh/chart"} {
			unstructured.RemoveNestedField(o.Object, "metadata", "labels", label)
		}
		if o.GetKind() == "DaemonSet" {
			pod := helm.Pod(t, objects)
			agent := &pod.Spec.Containers[0]
			agent.Image = ""
			slices.SortFunc(agent.Env, func(a, b corev1.EnvVar) int { return strings.Compare(a.Name, b.Name) })
			template, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod)
			check(t, err)
			check(t, unstructured.SetNestedMap(o.Object, template, "spec", "template"))
		}
	}
	return r
}

func TestChartLintsStrictly(t *testing.T) {
	h := helm.New(t)
	h.Run("lint", "--strict", h.Chart)
	h.Run("lint", "--strict", h.Chart, "--values", "testdata/central-values.yaml")
}

func TestChartInstallsWhatTheOverlaysDo(t *testing.T) {
	h := helm.New(t)
	for values, dir := range map[string]string{
		"":                                     manifests + "/base",
		"settings: {guardRemovals: true}":      manifests + "/overlays/guarded",
		"envFromSecret: openstack-credentials": combination(t, []string{"os-variables"}),
		"privateCA: {configMap: openstack-ca}": combination(t, []string{"private-ca"}),
		"ingressOnly: true":                    combination(t, []string{"ingress-only"}),

		"{podMonitor: {enabled: true}, prometheusRule: {enabled: true}, dashboard: {enabled: true}}": combination(t, []string{"monitoring"}),
		// What is left of a file whose entries are commented out.
		"\ufeffsettings:\r\nargs:\r\nenv:\r\nsecretEnv:\r\ncloudConfig:\r\npodMonitor:\r\nrbac:\r\nserviceAccount:\r\nguarded:\r\ntolerations:\r\nnodeSelector:\r\naffinity:\r\n": manifests + "/base",
		"image:\nupdateStrategy:\nresources:\npodSecurityContext:\nsecurityContext:\n":                                                                                            manifests + "/base",
		"{podSecurityContext: {seccompProfile: null}, securityContext: {capabilities: null}}":                                                                                     manifests + "/base",
	} {
		same(t, "with the values "+values, essence(t, h.Render(namespace, values)), essence(t, kustomize(t, dir)))
	}
}

func TestChartRolesFollowTheSettings(t *testing.T) {
	h := helm.New(t)
	for _, tc := range []struct{ release, values, leases, secretSpace, secret string }{
		{"dns", "", "dns", "kube-system", "cloud-config"},
		{"123", "cloudConfig: {name: os-trustee}", "123", "kube-system", "os-trustee"},
		{"dns", "cloudConfig: {namespace: openstack-system}", "dns", "openstack-system", "cloud-config"},
		{"dns", "{cloudConfig: {enabled: false}, args: [--cloud-config-secret=Team/Own]}", "dns", "team", "own"},
		{"dns", "{cloudConfig: {enabled: true}, env: {OS_CLOUD: cern}}", "dns", "kube-system", "cloud-config"},
		{"kube-system", "settings: {namespace: leases, cloudConfigSecret: a/b}", "leases", "a", "b"},
	} {
		objects := h.Render(tc.release, tc.values)
		agent := helm.Pod(t, objects).Spec.Containers[0]
		same(t, "the Secret", strings.ToLower(variable(agent, "LANDB_CLOUD_CONFIG_SECRET")), tc.secretSpace+"/"+tc.secret)
		if tc.leases != tc.release {
			same(t, "the Leases' namespace", variable(agent, "LANDB_NAMESPACE"), tc.leases)
		}
		leases, secret := tc.leases+"/"+name, tc.secretSpace+"/"+name+"-cloud-config"
		same(t, "the Leases' Role", object[rbacv1.Role](t, objects, "Role "+leases).Rules[0].Resources, []string{"leases"})
		same(t, "the Secret's Role", object[rbacv1.Role](t, objects, "Role "+secret).Rules[0].ResourceNames, []string{tc.secret})
		for _, binding := range []string{"RoleBinding " + leases, "RoleBinding " + secret, "ClusterRoleBinding /" + name} {
			same(t, binding, object[rbacv1.RoleBinding](t, objects, binding).Subjects, []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: tc.release, Name: name}})
		}
		object[corev1.ServiceAccount](t, objects, "ServiceAccount "+tc.release+"/"+name)
	}

	objects := h.Render("dns", "{rbac: {create: false}, serviceAccount: {create: false, name: own}}")
	same(t, "the ServiceAccount", helm.Pod(t, objects).Spec.ServiceAccountName, "own")
	for key := range byName(objects) {
		if !strings.HasPrefix(key, "DaemonSet ") && !strings.HasPrefix(key, "CustomResourceDefinition ") {
			t.Errorf("%s is created against the values", key)
		}
	}
}

func TestChartTakesTheCentralControllersValues(t *testing.T) {
	h := helm.New(t)
	values := string(read(t, "testdata/central-values.yaml"))
	objects := h.Render(namespace, values)
	pod := helm.Pod(t, objects)
	agent := pod.Spec.Containers[0]
	for variableName, want := range map[string]string{
		"LANDB_INGRESS_NODE_LABELS": "role=ingress,role=edge",
		"LANDB_ZAP_DEVEL":           "true",
		"LANDB_CLOUD_CONFIG_SECRET": "", // the file gives OS_* variables, and no cloudConfig
		"OS_PROJECT_ID":             "12345678",
	} {
		same(t, variableName, variable(agent, variableName), want)
	}
	same(t, "args", agent.Args, nil)
	same(t, "the image", agent.Image+" "+string(agent.ImagePullPolicy), "registry.example.org/dns/agent:1.10 Always")
	same(t, "the pull Secrets", pod.Spec.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "registry"}})
	same(t, "the Secrets of variables", []string{agent.EnvFrom[0].SecretRef.Name, agent.EnvFrom[1].SecretRef.Name}, []string{"openstack", "aliases-env"})
	same(t, "the password", string(object[corev1.Secret](t, objects, "Secret landb-system/aliases-env").Data["OS_PASSWORD"]), ` "a#b: {{ $(c) }}' `)
	same(t, "the tolerations", pod.Spec.Tolerations, []corev1.Toleration{{Operator: "Exists"}, {Key: "dedicated", Operator: "Exists"}})
	same(t, "the pod's labels", pod.Labels, map[string]string{"app.kubernetes.io/name": name})
	same(t, "the annotations", pod.Annotations["team"]+pod.Annotations["prometheus.io/port"], "web9090")
	same(t, "the port", agent.Ports[0].ContainerPort, 9090)
	same(t, "the users", []int64{*pod.Spec.SecurityContext.FSGroup, *agent.SecurityContext.RunAsUser}, []int64{1000, 1001})
	same(t, "the volume", pod.Spec.Volumes[0].ConfigMap.Name+agent.VolumeMounts[0].MountPath, "cern-ca/etc/cern")
	same(t, "the ServiceAccount", object[corev1.ServiceAccount](t, objects, "ServiceAccount landb-system/"+pod.Spec.ServiceAccountName).Annotations["team"], "web")

	monitor := object[struct {
		Metadata struct{ Labels struct{ Release string } }
		Spec     struct {
			PodMetricsEndpoints []struct{ Interval, ScrapeTimeout string }
		}
	}](t, objects, "PodMonitor landb-system/aliases")
	endpoint := monitor.Spec.PodMetricsEndpoints[0]
	same(t, "the PodMonitor", []string{monitor.Metadata.Labels.Release, endpoint.Interval, endpoint.ScrapeTimeout}, []string{"monitoring", "1m", "10s"})

	install(t)
	pod.Spec.ServiceAccountName = name
	check(t, admit(t, pod.Spec))

	rotated := helm.Pod(t, h.Render(namespace, strings.Replace(values, "a#b", "new", 1)))
	if maps.Equal(rotated.Annotations, pod.Annotations) {
		t.Error("a new password would not restart the agents")
	}
}

func TestChartReadsSettingsAsPeopleWriteThem(t *testing.T) {
	h := helm.New(t)
	for _, tc := range []struct{ values, variable, want string }{
		{"settings: {ingressClass: [a, b]}", "LANDB_INGRESS_CLASS", "a,b"},
		{"settings: {ingressClass: 'a, b,'}", "LANDB_INGRESS_CLASS", "a, b,"},
		{"settings: {removalDelay: 0}", "LANDB_REMOVAL_DELAY", "0"},
		{"settings: {guardRemovals: false}", "LANDB_GUARD_REMOVALS", "false"},
		{"settings: {withdrawOn: []}", "LANDB_WITHDRAW_ON", "none"},
		{"settings: {withdrawOn: [none]}", "LANDB_WITHDRAW_ON", "none"},
		{"settings: {servingPorts: []}", "LANDB_SERVING_PORTS", "none"},
		{"settings: {servingPorts: none}", "LANDB_SERVING_PORTS", "none"},
		{"settings: {servingPorts: 8443}", "LANDB_SERVING_PORTS", "8443"},
		{"settings: {servingPorts: [8443, '8080']}", "LANDB_SERVING_PORTS", "8443,8080"},
		{"settings: {ingressClass: 'a b;c'}", "LANDB_INGRESS_CLASS", "a b;c"},
		{"settings: {ingressNodeSets: ['ROOM #2', C# BUILDS]}", "LANDB_INGRESS_NODE_SETS", "ROOM #2,C# BUILDS"},
		{"settings: {clusterId: '0042'}", "LANDB_CLUSTER_ID", "0042"},
		{"settings: {checkDns: false}", "LANDB_CHECK_DNS", "false"},
		{"{guarded: false, settings: {notReadyGrace: 1m}}", "LANDB_NOT_READY_GRACE", "1m"},
		{"{guarded: false, env: {LANDB_NOT_READY_GRACE: ''}}", "LANDB_NOT_READY_GRACE", "0"},
		{"{settings: {ingressClass: c}, args: [--ingress-class=a, --ingress-class, b]}", "LANDB_INGRESS_CLASS", "a,b"},
		{"args: [--dns-lag=1m, --dns-lag=2m]", "LANDB_DNS_LAG", "2m"},
		{"args: [--check-dns, 'false']", "LANDB_CHECK_DNS", "false"},
		{"settings: {hostAnnotations: []}", "LANDB_HOST_ANNOTATIONS", ","},
		{"settings: {notReadyGrace: null}", "LANDB_NOT_READY_GRACE", ""},
		{"settings: {checkDns: ''}", "LANDB_CHECK_DNS", "true"},
		{"settings: {hostAnnotations: ''}", "LANDB_HOST_ANNOTATIONS", ""},
		{"settings: {cloudConfigSecret: ''}", "LANDB_CLOUD_CONFIG_SECRET", "kube-system/cloud-config"},
		{"{settings: {notReadyGrace: 1m}, env: {LANDB_NOT_READY_GRACE: 3m}}", "LANDB_NOT_READY_GRACE", "3m"},
		{"{env: {LANDB_NOT_READY_GRACE: 3m}, args: [--not-ready-grace=4m]}", "LANDB_NOT_READY_GRACE", "4m"},
		{"args: [--ingress-node-labels, role=edge]", "LANDB_INGRESS_NODE_LABELS", "role=edge"},
		{"args: [' --ingress-node-labels role=edge', '']", "LANDB_INGRESS_NODE_LABELS", "role=edge"},
		{"args: ['--ingress-node-sets=WEB SERVERS']", "LANDB_INGRESS_NODE_SETS", "WEB SERVERS"},
		{"args: [-zap-devel, -v, 4]", "LANDB_V", "4"},
		{"args: [-n, leases]", "LANDB_NAMESPACE", "leases"},
		{"args: [--dry-run, --guard-removals, --keep-last-ingress-node, --process-classless-ingress, --publish-services]", "LANDB_DRY_RUN", "true"},
		{"args: [--withdraw-on=]", "LANDB_WITHDRAW_ON", "none"},
		{"env: {GOMEMLIMIT: 100MiB}", "GOMEMLIMIT", "100MiB"},
	} {
		agent := helm.Pod(t, h.Render(namespace, tc.values)).Spec.Containers[0]
		same(t, tc.values, variable(agent, tc.variable), tc.want)
		if len(slices.DeleteFunc(agent.Env, func(v corev1.EnvVar) bool { return v.Name != tc.variable })) > 1 {
			t.Errorf("%s: %s is there twice", tc.values, tc.variable)
		}
	}
}

func TestChartTurnsEveryGuardOff(t *testing.T) {
	agent := helm.Pod(t, helm.New(t).Render(namespace, "guarded: false")).Spec.Containers[0]
	for setting, off := range map[string]string{
		"GUARD_REMOVALS": "false", "KEEP_LAST_INGRESS_NODE": "false", "NOT_READY_GRACE": "0", "WITHDRAW_ON": "none", "SERVING_PORTS": "none",
	} {
		same(t, setting, variable(agent, "LANDB_"+setting), off)
	}
}

func TestChartTakesAnUpdateStrategy(t *testing.T) {
	h := helm.New(t)
	for values, want := range map[string]string{
		"{type: OnDelete}":                       `{"type":"OnDelete"}`,
		"{rollingUpdate: {maxUnavailable: 25%}}": `{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":"25%"}}`,
		"{type: RollingUpdate, rollingUpdate: {maxUnavailable: 2, maxSurge: 0}}": `{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":2}}`,
	} {
		got, err := json.Marshal(object[appsv1.DaemonSet](t, h.Render(namespace, "updateStrategy: "+values), "DaemonSet "+namespace+"/"+name).Spec.UpdateStrategy)
		check(t, err)
		same(t, values, string(got), want)
	}
}

func TestChartPlacement(t *testing.T) {
	h := helm.New(t)
	const zones = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: a, operator: Exists}]}, {matchExpressions: [{key: b, operator: Exists}]}]}}}`
	for values, want := range map[string]string{
		"ingressOnly: true\nsettings: {ingressNodeLabels: [edge, tier=1]}":                          "edge,tier=1",
		"ingressOnly: true\nargs: ['--ingress-node-labels=\" edge , tier = 1,,empty=\"']":           "edge,tier=1,empty=",
		"ingressOnly: true\nenv: {LANDB_INGRESS_NODE_LABELS: \"- edge a;b\\n- [\\\"c=1\\\"]\"}":     "edge,a,b,c=1",
		"confirmPlacement: true\n" + zones:                                                          "a,b",
		"ingressOnly: true\nconfirmPlacement: true\nsettings: {ingressNodeLabels: 'c,d'}\n" + zones: "a&c,b&c,a&d,b&d",
		"nodeSelector: {kubernetes.io/os: linux}":                                                   "",
	} {
		same(t, values, affinityTerms(helm.Pod(t, h.Render(namespace, values)).Spec), want)
	}
	pod := helm.Pod(t, h.Render(namespace, "{nodeSelector: {edge: true}, confirmPlacement: true}"))
	same(t, "the nodeSelector", pod.Spec.NodeSelector, map[string]string{"edge": "true", corev1.LabelOSStable: "linux"})
}

func TestChartRefusesAndNamesTheCause(t *testing.T) {
	h := helm.New(t)
	refuses := func(release, values, cause string) {
		t.Helper()
		if _, err := h.Template(release, values); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s in %s: %v, want an error that says %q", values, release, err, cause)
		}
	}
	const inQuotes = ": YAML read this text as a number, which may have changed it; put it in quotes"
	refuses("kube-system", "", "control plane")
	refuses("kube-system", "rbac: {create: false}", "control plane")
	for values, cause := range map[string]string{
		"args: [--namespace=Kube-System]":                                    "control plane",
		"settings: {namespace: kube-node-lease}":                             "control plane",
		"nodeSelector: {role: master}":                                       "confirmPlacement",
		"affinity: {podAntiAffinity: {}}":                                    "confirmPlacement",
		"setings: {}":                                                        "setings",
		"settings: {ingressClas: a}":                                         "ingressClas",
		"settings: {ingressClass: 'a=b'}":                                    "ingressClass",
		"settings: {ingressNodeLabels: []}":                                  "ingressNodeLabels",
		"settings: {ingressNodeLabels: ['role!=web']}":                       "ingressNodeLabels",
		"settings: {withdrawOn: [cordn]}":                                    "cordn",
		"settings: {removalDelay: 10}":                                       "removalDelay",
		"settings: {notReadyGrace: 2 minutes}":                               "notReadyGrace",
		"settings: {dryRun: 'no'}":                                           "dryRun",
		"settings: {ingressService: nginx}":                                  "ingressService",
		"settings: {nodeHostTemplate: edge.cern.ch}":                         "nodeHostTemplate",
		"settings: {metricsBindAddress: 'localhost:80'}":                     "probes",
		"podMonitor: {enable: true}":                                         "enable",
		"image: {tag: 1.10}":                                                 "image.tag" + inQuotes,
		"image: {tag: 1.0}":                                                  "image.tag" + inQuotes,
		"image: {tag: 0123456}":                                              "image.tag" + inQuotes,
		"env: {OS_PROJECT_ID: 0042}":                                         "env.OS_PROJECT_ID" + inQuotes,
		"secretEnv: {OS_PASSWORD: 1e3}":                                      "secretEnv.OS_PASSWORD" + inQuotes,
		"podMonitor: {labels: {release: 1.10}}":                              "podMonitor.labels.release" + inQuotes,
		"settings: {clusterId: 0042}":                                        "settings.clusterId" + inQuotes,
		"settings: {ingressNodeSets: [A, 007]}":                              "settings.ingressNodeSets" + inQuotes,
		"args: [--cluster-id, 0042]":                                         "--cluster-id" + inQuotes,
		"settings: {ingressNodeSets: 'WEB # front'}":                         "ingressNodeSets",
		"settings: {ingressNodeSets: ['WEB [PROD]']}":                        "ingressNodeSets",
		"settings: {resyncPeriod: 0s}":                                       "resyncPeriod",
		"settings: {servingPorts: [443, 65536]}":                             "servingPorts",
		"settings: {withdrawOn: [none, cordon]}":                             "withdrawOn",
		"settings: {dnsServer: 192.0.2.1}":                                   "dnsServer",
		"settings: {nodeHostTemplate: '{nodeName}.cern.ch'}":                 "nodeHostTemplate",
		"settings: {vmodule: a=1, loggingFormat: json}":                      "vmodule",
		"settings: {ingressNodeSets: [B, " + strings.Repeat("A", 254) + "]}": "255",
		"env: {LANDB_NODE_ADDRESS: 192.0.2.1}":                               "its own Node",
		"updateStrategy: {rollingUpdate: {maxSurge: 1}}":                     "two agents",
		"updateStrategy: {rollingUpdate: {maxUnavailable: 0}}":               "at least 1",
		"image: {repository: 'example.org/agent:1'}":                         "repository",
		"resources: {limits: {memory: 256MB}}":                               "memory",
		"securityContext: {runAsUser: '1'}":                                  "want null or integer",
		"securityContext: {runAsUsr: 1}":                                     "runAsUsr",
		"args: [--ingres-class=a]":                                           "--ingres-class",
		"args: [--ingress-class=a,b]":                                        "comma",
		"args: [--ingress-class]":                                            "--ingress-class needs a value",
		"args: [--ingress-node-labels, --dry-run]":                           "--ingress-node-labels needs a value",
		"args: [--node-name=node-1]":                                         "its own Node",
		"args: [--cloud-config-secret=cloud-config]":                         "NAMESPACE/NAME",
		"env: {LANDB_INGRES_CLASS: a}":                                       "LANDB_INGRES_CLASS",
		"secretEnv: {LANDB_NAMESPACE: kube-system}":                          "LANDB_NAMESPACE",
	} {
		refuses(namespace, values, cause)
	}
}
