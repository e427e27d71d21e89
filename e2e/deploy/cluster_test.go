//go:build deploy

package deploy

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// cluster is a Kubernetes API server with its etcd, and the custom resources that the chart can make.
type cluster struct {
	url, token, dir string
}

// anyCertificate trusts every server, as a kubelet's probes do.
var anyCertificate = &http.Client{
	Timeout:   h.Patience,
	Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true},
}

func tool(t *testing.T, name string) string { return h.Path(t, ".tools/deploy/bin", name) }

func chart(t *testing.T) string { return h.Path(t, "deploy/helm/browser-broker") }

func startCluster(t *testing.T) *cluster {
	port, etcd := h.FreePort(t), "http://"+h.Loopback(h.FreePort(t))
	c := &cluster{url: "https://" + h.Loopback(port), token: rand.Text()}
	files := certificate(t, "kubernetes", "127.0.0.1")
	files["users.csv"] = c.token + ",admin,1,system:masters\n"
	files["kubeconfig"] = fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
		clusters: [{name: test, cluster: {server: %q, certificate-authority: ca.crt}}],
		users: [{name: test, user: {token: %q}}],
		contexts: [{name: test, context: {cluster: test, user: test}}]}`, c.url, c.token)
	c.dir = write(t, files)

	for name, args := range map[string][]string{
		"etcd": {
			"--data-dir=etcd", "--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
			"--listen-peer-urls=http://" + h.Loopback(h.FreePort(t)),
		},
		"kube-apiserver": {
			"--etcd-servers=" + etcd, "--bind-address=127.0.0.1", "--secure-port=" + strconv.Itoa(port),
			"--advertise-address=" + nodeIP, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
			"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=users.csv",
			"--service-account-issuer=test", "--service-account-key-file=tls.key",
			"--service-account-signing-key-file=tls.key",
			"--disable-admission-plugins=ServiceAccount", // no controller makes the default account
		},
	} {
		t.Cleanup(h.Command{Path: tool(t, name), Args: args, Dir: c.dir}.Start(t).Kill)
	}
	h.Eventually(t, "the API server", func() error { return c.try(http.MethodGet, "/readyz", "", nil) })

	for definition := range strings.SplitSeq(read(t, "testdata/crds.yaml"), "\n---\n") {
		h.Check(t, c.try(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition, nil))
	}
	for _, path := range []string{serviceMonitors, prometheusRules, scaledObjects} {
		h.Eventually(t, path, func() error { return c.try(http.MethodGet, fmt.Sprintf(path, "default"), "", nil) })
	}
	return c
}

// The paths of collections, with a place for the namespace.
const (
	configMaps      = "/api/v1/namespaces/%s/configmaps"
	claims          = "/api/v1/namespaces/%s/persistentvolumeclaims"
	pods            = "/api/v1/namespaces/%s/pods"
	secrets         = "/api/v1/namespaces/%s/secrets"
	services        = "/api/v1/namespaces/%s/services"
	deployments     = "/apis/apps/v1/namespaces/%s/deployments"
	serviceMonitors = "/apis/monitoring.coreos.com/v1/namespaces/%s/servicemonitors"
	prometheusRules = "/apis/monitoring.coreos.com/v1/namespaces/%s/prometheusrules"
	scaledObjects   = "/apis/keda.sh/v1alpha1/namespaces/%s/scaledobjects"
)

// try sends a body of YAML or JSON, and decodes the answer into result unless that is nil.
func (c *cluster) try(method, path, body string, result any) error {
	request, err := http.NewRequest(method, c.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/yaml")
	response, err := anyCertificate.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode >= http.StatusBadRequest:
		return fmt.Errorf("%s %s: %s", method, path, answer)
	case err != nil || result == nil:
		return err
	}
	return json.Unmarshal(answer, result)
}

func (c *cluster) helm(t *testing.T, args ...string) *h.Process {
	t.Helper()
	return h.Command{Path: tool(t, "helm"), Args: args, Env: []string{
		"KUBECONFIG=" + filepath.Join(c.dir, "kubeconfig"), "HOME=" + c.dir,
	}}.Start(t)
}

// namespace is one that enforces a Pod Security Standard.
type namespace struct {
	*cluster
	t         *testing.T
	name      string
	sharedDir string // stands for the volume of its claim
}

func (c *cluster) namespace(t *testing.T, name, standard string) *namespace {
	t.Helper()
	metadata := object{"name": name, "labels": object{"pod-security.kubernetes.io/enforce": standard}}
	h.Check(t, c.try(http.MethodPost, "/api/v1/namespaces", encode(t, object{"metadata": metadata}), nil))
	return &namespace{c, t, name, h.TempDir(t)}
}

// get decodes the object at a collection's path plus a suffix, which is "/NAME" or a query.
func (n *namespace) get(collection, suffix string, result any) {
	n.t.Helper()
	h.Check(n.t, n.try(http.MethodGet, fmt.Sprintf(collection, n.name)+suffix, "", result))
}

func (n *namespace) addSecret(name string, files map[string]string) {
	n.t.Helper()
	body := encode(n.t, object{"metadata": object{"name": name}, "stringData": files})
	h.Check(n.t, n.try(http.MethodPost, fmt.Sprintf(secrets, n.name), body, nil))
}

func (n *namespace) secret(name string) map[string]string {
	n.t.Helper()
	var secret struct{ Data map[string][]byte }
	n.get(secrets, "/"+name, &secret)
	files := map[string]string{}
	for key, data := range secret.Data {
		files[key] = string(data)
	}
	return files
}

// release is the name of the Helm release in each namespace, and so of most of its objects.
const release = "browser-broker"

// install installs or upgrades the release, and returns its notes.
func (n *namespace) install(flags ...string) string {
	n.t.Helper()
	args := []string{"upgrade", "--install", release, chart(n.t), "--namespace", n.name}
	return n.helm(n.t, append(args, flags...)...).Succeeds()
}

// admit asks whether the namespace would let the Deployment make its pods.
func (n *namespace) admit() error {
	var deployment struct {
		Spec struct{ Template struct{ Spec object } }
	}
	n.get(deployments, "/"+release, &deployment)
	body := encode(n.t, object{"metadata": object{"name": "trial"}, "spec": deployment.Spec.Template.Spec})
	return n.try(http.MethodPost, fmt.Sprintf(pods, n.name)+"?dryRun=All", body, nil)
}
