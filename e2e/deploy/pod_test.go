//go:build deploy

package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// deployment has the fields that a kubelet would act on.
type deployment struct {
	Spec struct {
		Replicas int
		Template struct {
			Metadata struct{ Annotations, Labels map[string]string }
			Spec     podSpec
		}
	}
}

type podSpec struct {
	TerminationGracePeriodSeconds int
	SecurityContext               struct {
		RunAsUser, RunAsGroup, FSGroup int
		SeccompProfile                 struct{ Type, LocalhostProfile string }
	}
	Containers []container
	Volumes    []volume
}

type container struct {
	Args  []string
	Env   []struct{ Name, Value string }
	Ports []struct {
		Name          string
		ContainerPort int
	}
	SecurityContext struct{ ReadOnlyRootFilesystem bool }
	VolumeMounts    []struct {
		Name, MountPath string
		ReadOnly        bool
	}
	StartupProbe, ReadinessProbe, LivenessProbe probe
}

type probe struct {
	HTTPGet struct{ Path, Port, Scheme string }
}

type volume struct {
	Name                  string
	ConfigMap             *struct{ Name string }
	PersistentVolumeClaim *struct{ ClaimName string }
	Secret                *struct {
		SecretName  string
		DefaultMode os.FileMode
		Items       []struct{ Key string }
	}
}

func (n *namespace) deployment() (d deployment) {
	n.t.Helper()
	n.get(deployments, "/"+release, &d)
	return d
}

// pod is a running container of the Deployment, on this machine's /usr in place of the image.
type pod struct {
	*h.Process
	container
	t       *testing.T
	ip, dir string
}

// joinNetwork takes the name of a link, an address and a command. Its parent is the test.
const joinNetwork = `set -e
ip link set lo up
ip link add eth0 type veth peer name "$1" netns $PPID
nsenter --target $PPID --net ip link set "$1" master pods up
ip address add "$2/24" dev eth0
ip link set eth0 up
shift 2
exec "$@" 3<seccomp 4>info`

// image is what the pod sees besides its volumes.
const image = `--ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
--dir /etc --dir /var/lib --dir /etc/browserbroker --ro-bind /etc/fonts /etc/fonts --ro-bind hosts /etc/hosts
--proc /proc --dev /dev --ro-bind /sys /sys --chdir / --clearenv --setenv PATH /usr/bin`

// startPod starts a pod at ip. Its DNS lists it and the others under each headless Service.
func (n *namespace) startPod(spec podSpec, ip string, others ...string) *pod {
	t, name, user := n.t, "pod-"+ip[strings.LastIndex(ip, ".")+1:], spec.SecurityContext
	p := &pod{container: spec.Containers[0], t: t, ip: ip, dir: write(t, map[string]string{
		"hosts": n.hosts(append(others, ip)), "seccomp": string(seccompFilter(t, spec)),
	})}
	args := slices.Concat(
		[]string{"--net", "sh", "-c", joinNetwork, "sh", name, ip},
		strings.Fields("bwrap --unshare-pid --as-pid-1 --unshare-ipc --unshare-uts --seccomp 3 --info-fd 4"),
		[]string{"--hostname", name, "--ro-bind", h.Binary(t, "broker"), "/broker"},
		strings.Fields(image), n.volumeMounts(spec))
	if p.SecurityContext.ReadOnlyRootFilesystem {
		args = append(args, "--remount-ro", "/")
	}
	for _, variable := range p.Env {
		args = append(args, "--setenv", variable.Name, variable.Value)
	}
	args = append(args, strings.Fields(fmt.Sprintf(
		"setpriv --reuid %d --regid %d --groups %d --bounding-set -all --inh-caps -all --pdeathsig KILL /broker",
		user.RunAsUser, user.RunAsGroup, user.FSGroup))...)
	p.Process = h.Command{Path: "unshare", Args: append(args, p.Args...), Dir: p.dir}.Start(t)
	return p
}

// hosts lists the addresses under the names that peers can rely on: those that hold even while a pod is not ready.
func (n *namespace) hosts(addresses []string) string {
	hosts := []string{"127.0.0.1 localhost"}
	for _, s := range n.services("") {
		for _, address := range addresses {
			if s.Spec.ClusterIP == "None" && s.Spec.PublishNotReadyAddresses {
				hosts = append(hosts, fmt.Sprintf("%s %s.%s.svc", address, s.Metadata.Name, n.name))
			}
		}
	}
	return strings.Join(hosts, "\n") + "\n"
}

type service struct {
	Metadata struct{ Name string }
	Spec     struct {
		ClusterIP                string
		PublishNotReadyAddresses bool
		Selector                 map[string]string
	}
}

func (n *namespace) services(selector string) []service {
	var list struct{ Items []service }
	n.get(services, "?labelSelector="+selector, &list)
	return list.Items
}

// volumeMounts makes each volume as a kubelet does: it belongs to root, and the pod gets at it by its fsGroup.
func (n *namespace) volumeMounts(spec podSpec) (args []string) {
	for _, mount := range spec.Containers[0].VolumeMounts {
		v := spec.Volumes[slices.IndexFunc(spec.Volumes, func(v volume) bool { return v.Name == mount.Name })]
		files, mode := n.contents(v)
		dir := write(n.t, files)
		if claim := v.PersistentVolumeClaim; claim != nil {
			n.get(claims, "/"+claim.ClaimName, nil)
			dir = n.sharedDir
		}
		for name := range files {
			h.Check(n.t, os.Chown(filepath.Join(dir, name), 0, spec.SecurityContext.FSGroup))
			h.Check(n.t, os.Chmod(filepath.Join(dir, name), mode))
		}
		h.Check(n.t, os.Chown(dir, 0, spec.SecurityContext.FSGroup))
		h.Check(n.t, os.Chmod(dir, 0o770))
		args = append(args, map[bool]string{true: "--ro-bind", false: "--bind"}[mount.ReadOnly], dir, mount.MountPath)
	}
	return args
}

func (n *namespace) contents(v volume) (map[string]string, os.FileMode) {
	var config struct{ Data map[string]string }
	if v.ConfigMap != nil {
		n.get(configMaps, "/"+v.ConfigMap.Name, &config)
	}
	if v.Secret == nil {
		return config.Data, 0o644
	}
	files := n.secret(v.Secret.SecretName)
	maps.DeleteFunc(files, func(key, _ string) bool {
		return v.Secret.Items != nil && !slices.Contains(v.Secret.Items, struct{ Key string }{key})
	})
	return files, v.Secret.DefaultMode
}

// address is that of a named port.
func (p *pod) address(port string) string {
	for _, candidate := range p.Ports {
		if candidate.Name == port {
			return p.ip + ":" + strconv.Itoa(candidate.ContainerPort)
		}
	}
	p.t.Fatalf("the pod has no port %q", port)
	return ""
}

func (p *pod) passes(probe probe) bool {
	get := probe.HTTPGet
	response, err := anyCertificate.Get(strings.ToLower(get.Scheme) + "://" + p.address(get.Port) + get.Path)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func (p *pod) awaitReady() *pod {
	p.t.Helper()
	h.Until(p.t, "the pod's probes", func() bool {
		if p.Exited() {
			p.t.Fatalf("the pod exited with code %d", p.Wait())
		}
		return p.passes(p.StartupProbe) && p.passes(p.ReadinessProbe) && p.passes(p.LivenessProbe)
	})
	return p
}

// first is the id of the pod's process 1, as this machine knows it.
func (p *pod) first() int {
	var info struct {
		PID int `json:"child-pid"`
	}
	h.Check(p.t, json.Unmarshal([]byte(read(p.t, p.dir, "info")), &info))
	return info.PID
}

func (p *pod) terminate() { h.Check(p.t, syscall.Kill(p.first(), syscall.SIGTERM)) }

func (p *pod) stop() {
	p.t.Helper()
	p.terminate()
	h.Equal(p.t, "the pod's exit code", p.Wait(), 0)
}

// path is a file as the pod sees it.
func (p *pod) path(name string) string {
	return filepath.Join("/proc", strconv.Itoa(p.first()), "root", name)
}

// processes lists the /proc folders of the pod's processes in which a file has some text.
func (p *pod) processes(file, text string) (dirs []string) {
	paths, err := filepath.Glob(p.path("proc/[0-9]*/" + file))
	h.Check(p.t, err)
	for _, path := range paths {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), text) { // a process may have gone
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	return dirs
}

// sandboxed reports whether there are renderers, each of which has a user namespace other than the pod's.
func (p *pod) sandboxed() bool {
	own, err := os.Readlink(p.path("proc/1/ns/user"))
	h.Check(p.t, err)
	renderers := p.processes("cmdline", "--type=renderer")
	return len(renderers) > 0 && !slices.ContainsFunc(renderers, func(dir string) bool {
		its, _ := os.Readlink(filepath.Join(dir, "ns/user"))
		return its == own
	})
}
