package manifests_test

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/helm"
)

func TestGitOpsExamplesRender(t *testing.T) {
	h := helm.New(t)
	for file, tc := range map[string]struct{ namespace, values []string }{
		"argocd.yaml": {[]string{"spec", "destination", "namespace"}, []string{"spec", "source", "helm", "valuesObject"}},
		"flux.yaml":   {[]string{"metadata", "namespace"}, []string{"spec", "values"}},
	} {
		objects, err := controlplane.Decode(read(t, manifests+"/examples/"+file))
		check(t, err)
		release := objects[len(objects)-1].Object
		target, _, err := unstructured.NestedString(release, tc.namespace...)
		check(t, err)
		values, _, err := unstructured.NestedMap(release, tc.values...)
		check(t, err)
		text, err := yaml.Marshal(values)
		check(t, err)
		same(t, file, target, namespace)
		agent := helm.Pod(t, h.Render(target, string(text))).Spec.Containers[0]
		same(t, file, variable(agent, "LANDB_SERVING_PORTS"), "443,80")
		same(t, file+" must suit any controller", variable(agent, "LANDB_INGRESS_CLASS")+variable(agent, "LANDB_INGRESS_SERVICE"), "")
	}
}

// blocks returns the docs' YAML blocks that begin with a comment that names file.
func blocks(t *testing.T, file string) (found []string) {
	t.Helper()
	block := regexp.MustCompile("(?s)```yaml\n(# " + regexp.QuoteMeta(file) + "\n.*?)```")
	pages, err := filepath.Glob("../../docs/*.md")
	check(t, err)
	for _, page := range append(pages, "../../README.md") {
		for _, match := range block.FindAllSubmatch(read(t, page), -1) {
			found = append(found, string(match[1]))
		}
	}
	if len(found) == 0 {
		t.Fatalf("the docs show no %s", file)
	}
	return found
}

func TestValuesInTheDocsRender(t *testing.T) {
	h := helm.New(t)
	defaults := h.Render(namespace, "")
	for _, values := range blocks(t, "values.yaml") {
		if slices.EqualFunc(h.Render(namespace, values), defaults, func(a, b *unstructured.Unstructured) bool { return cmp.Equal(a, b) }) {
			t.Errorf("these values change nothing:\n%s", values)
		}
	}
}

func TestKustomizationsInTheDocsKeepTheRolesInPlace(t *testing.T) {
	for _, kustomization := range blocks(t, "site/kustomization.yaml") {
		objects := kustomize(t, site(t, kustomization))
		home := objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "DaemonSet" })].GetNamespace()
		roles := []string{home + "/" + name}
		if secret := variable(helm.Pod(t, objects).Spec.Containers[0], "LANDB_CLOUD_CONFIG_SECRET"); secret != "" {
			roles = append(roles, path.Dir(secret)+"/"+name+"-cloud-config")
		}
		for _, role := range roles {
			object[rbacv1.Role](t, objects, "Role "+role)
			same(t, kustomization, object[rbacv1.RoleBinding](t, objects, "RoleBinding "+role).Subjects[0].Namespace, home)
		}
		same(t, kustomization, object[rbacv1.ClusterRoleBinding](t, objects, "ClusterRoleBinding /"+name).Subjects[0].Namespace, home)
	}
}
