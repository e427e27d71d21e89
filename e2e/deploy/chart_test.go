//go:build deploy

package deploy

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"syscall"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestChart(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	t.Run("defaults", func(t *testing.T) { t.Parallel(); testDefaults(t, c) })
	t.Run("everything", func(t *testing.T) { t.Parallel(); testEverything(t, c) })
}

// workers know the tokens and certificates of a namespace.
type workers struct {
	t      *testing.T
	tokens map[string]string // by tenant
	env    []string
}

// addSecrets makes the Secrets that the tests' values refer to, for pods at those addresses.
func (n *namespace) addSecrets(addresses ...string) *workers {
	t, file := n.t, h.NewTokensFile(n.t, "version: 1\ntenants:\n  web:\n    quota: 1\n")
	w := &workers{t: t, tokens: map[string]string{}}
	for tenant, role := range map[string]string{"web": "worker", "shop": "worker", "monitoring": "metrics"} {
		w.tokens[tenant] = file.Add(t, tenant, "--role", role)
	}
	server, client := certificate(t, release+"."+n.name+".svc", addresses...), certificate(t, "client")
	n.addSecret("tokens", map[string]string{"tokens.yaml": read(t, string(file))})
	n.addSecret("metrics", map[string]string{"token": w.tokens["monitoring"]})
	n.addSecret("tls", server)
	n.addSecret("client", client)
	n.addSecret("client-ca", map[string]string{"ca.crt": server["ca.crt"] + client["ca.crt"], "ca.key": "private"})
	own := write(t, client)
	w.env = []string{
		"BROKER_CA_FILE=" + write(t, server) + "/ca.crt",
		"BROKER_CLIENT_CERT=" + own + "/tls.crt", "BROKER_CLIENT_KEY=" + own + "/tls.key",
	}
	return w
}

func (w *workers) ctl(address, tenant string, args ...string) *h.Process {
	w.t.Helper()
	return h.Command{Path: h.Binary(w.t, "brokerctl"), Args: args, Env: slices.Concat(w.env, []string{
		"BROKER_ADDR=" + address, "BROKER_TOKEN=" + w.tokens[tenant],
	})}.Start(w.t)
}

// openPage takes a lease and loads a page in it.
func (w *workers) openPage(address, tenant string, flags ...string) (*h.Holder, h.Page) {
	w.t.Helper()
	holder := h.AwaitHolder(w.ctl(address, tenant, append([]string{"lease"}, flags...)...))
	page := holder.Connect().Open("data:text/html,<title>served</title>")
	h.Equal(w.t, "the title", page.Title(), "served")
	return holder, page
}

func giveBack(holder *h.Holder) {
	holder.Signal(syscall.SIGTERM)
	holder.Succeeds()
}

func testDefaults(t *testing.T, c *cluster) {
	n := c.namespace(t, "defaults", "baseline")
	w := n.addSecrets("192.0.2.11")
	h.Contains(t, "the notes", n.install(required...), "sandbox is on", "grpcs://browser-broker.defaults.svc:7070")
	h.Refused(t, "an Unconfined pod under the baseline standard", n.admit(), "seccompProfile")
	before := n.deployment().Spec.Template

	p := n.startPod(before.Spec, "192.0.2.11").awaitReady()
	w.ctl(p.address("grpc"), "nobody", "lease").Fails("token")
	holder, _ := w.openPage(p.address("grpc"), "web")
	h.Equal(t, "renderers are in the sandbox", p.sandboxed(), true)
	h.Equal(t, "root's processes", p.processes("status", "Uid:\t0\t"), nil)
	h.Refused(t, "a write to the root file system", os.Mkdir(p.path("new"), 0o700), "read-only")
	giveBack(holder)

	// The end of an exclusive lease kills a browser, whose orphans go to the pod's first process.
	holder, _ = w.openPage(p.address("grpc"), "shop", "--exclusive")
	giveBack(holder)
	h.UntilEqual(t, "running browsers", func() int { return len(p.processes("cmdline", "\x00watchdog\x00")) }, 1)
	h.UntilEqual(t, "zombies", func() []string { return p.processes("status", "(zombie)") }, nil)
	p.stop()

	// A platform that imposes its default profile stops the broker. It does not run without the sandbox.
	imposed := before.Spec
	imposed.SecurityContext.SeccompProfile.Type = "RuntimeDefault"
	n.startPod(imposed, "192.0.2.12").Fails("sandbox cannot start here", "seccomp")

	notes := n.install("--reuse-values", "--set", "sandbox.enabled=false,tls.secretName=,tls.providedInFront=true")
	h.Contains(t, "the notes", notes, "WARNING: Chromium's sandbox is off", "grpc://")
	h.Check(t, n.admit())
	after := n.deployment().Spec.Template
	if after.Metadata.Annotations["checksum/config"] == before.Metadata.Annotations["checksum/config"] {
		t.Error("a new configuration does not replace the pods")
	}
	p, w.env = n.startPod(after.Spec, "192.0.2.13").awaitReady(), nil
	holder, _ = w.openPage("grpc://"+p.address("grpc"), "web")
	h.Equal(t, "renderers are in the sandbox", p.sandboxed(), false)
	giveBack(holder)
	p.stop()
}

func testEverything(t *testing.T, c *cluster) {
	const firstIP, secondIP = "192.0.2.21", "192.0.2.22"
	n := c.namespace(t, "everything", "restricted")
	w := n.addSecrets(firstIP, secondIP)
	n.install("--values", "testdata/everything.yaml")
	h.Check(t, n.admit())
	checkObjects(n)

	spec := n.deployment().Spec.Template.Spec
	first, second := n.startPod(spec, firstIP, secondIP), n.startPod(spec, secondIP, firstIP)
	first.awaitReady()
	second.awaitReady()
	h.Equal(t, "the files of the clients' CA", h.Entries(first.path("etc/browserbroker/client-ca")),
		[]string{first.path("etc/browserbroker/client-ca/ca.crt")})
	monitor := n.startPrometheus(first, second)
	monitor.await(`count(browserbroker_peers{state="reachable"} > 0)`, 2)

	// web's quota is one lease on each replica, so its second goes to the peer, and its third waits.
	entrance := first.address("grpc")
	running, page := w.openPage(entrance, "web")
	h.Equal(t, "renderers are in the sandbox", first.sandboxed(), true)
	h.Equal(t, "the user agent", page.Eval("navigator.userAgent"), `A "quoted": agent, #1`)
	forwarded, _ := w.openPage(entrance, "web")
	waiting := w.ctl(entrance, "web", "lease")
	checkSharedVolume(w, first, second)
	checkScaling(n, monitor, 3)
	checkMonitoring(t, monitor)
	waiting.Signal(syscall.SIGTERM)
	waiting.Wait()
	giveBack(forwarded)

	first.terminate()
	h.Until(t, "the draining pod to leave its Service", func() bool { return !first.passes(first.ReadinessProbe) })
	monitor.await("sum(browserbroker_draining)", 1)
	h.Equal(t, "the draining pod's liveness", first.passes(first.LivenessProbe), true)
	h.Equal(t, "the title during the drain", page.Title(), "served")
	giveBack(running)
	h.Equal(t, "the drained pod's exit code", first.Wait(), 0)
	second.stop()

	h.Contains(t, "the uninstall", c.helm(t, "uninstall", release, "--namespace", n.name).Succeeds(),
		"kept", "PersistentVolumeClaim")
}

func checkObjects(n *namespace) {
	t, template := n.t, n.deployment().Spec.Template
	manifest := n.helm(t, "get", "manifest", release, "--namespace", n.name).Succeeds()
	var kinds []string
	for _, match := range regexp.MustCompile(`(?m)^kind: (\w+)`).FindAllStringSubmatch(manifest, -1) {
		kinds = append(kinds, match[1])
	}
	h.Equal(t, "the objects", slices.Sorted(slices.Values(kinds)), []string{
		"ConfigMap", "Deployment", "Ingress", "Ingress", "NetworkPolicy", "PersistentVolumeClaim", "PodDisruptionBudget",
		"PrometheusRule", "ScaledObject", "Service", "Service", "ServiceMonitor",
	})
	h.Omits(t, "the manifest, with KEDA", manifest, " replicas:")
	h.Contains(t, "the manifest", manifest, "drain-timeout: 600s", `advertise-url: "https://cdp.broker.example"`)
	h.Contains(t, "the network policy", manifest, "{port: 15008}", "169.254.7.127/32", "35.191.0.0/16", "130.211.0.0/22",
		"10.129.0.0/23")
	h.Equal(t, "the grace period", template.Spec.TerminationGracePeriodSeconds, 7+600+25)
	for _, s := range n.services("") {
		for label, value := range s.Spec.Selector {
			h.Equal(t, "the pods' label for "+s.Metadata.Name, template.Metadata.Labels[label], value)
		}
	}
}

func checkSharedVolume(w *workers, first, second *pod) {
	holder, page := w.openPage(first.address("grpc"), "shop", "--profile", "login", "--save-profile")
	page.Call("Network.setCookie", h.P{"name": "user", "value": "alice", "url": "https://shop.example"})
	giveBack(holder)
	holder, page = w.openPage(second.address("grpc"), "shop", "--profile", "login")
	h.Contains(w.t, "the profile's cookies on another pod", fmt.Sprint(page.Call("Storage.getCookies", nil)), "alice")
	giveBack(holder)
}
