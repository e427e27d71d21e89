package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := newCommand("status", "Show the broker's capacity, queue and browsers")
	output := addOutputFlag(cmd)
	cmd.RunE = a.within(callTimeout, func(ctx context.Context, broker *client.Client, _ []string) error {
		status, err := broker.Admin().GetStatus(ctx, &v1.GetStatusRequest{Builds: true, Drivers: true})
		if err != nil {
			return err
		}
		return output.print(a.stdout, status, func(t *table) { statusRows(t, broker.Address(), status) })
	})
	return cmd
}

func statusRows(t *table, address string, status *v1.GetStatusResponse) {
	t.row("Broker:", fmt.Sprintf("%s, version %s, up %s", address, status.GetVersion(),
		seconds(time.Since(status.GetStartTime().AsTime()))))
	t.row("State:", brokerState(status))
	t.row("Leases:", fmt.Sprintf("%d of %d", status.GetLeases(), status.GetMaxLeases()))
	if idle := status.GetIdleSlots(); idle > 0 {
		t.row("Set aside:", fmt.Sprint(idle, " more, for running jobs"))
	}
	for _, holder := range status.GetSlotHolders() {
		if holder.GetIdle() > 0 {
			t.row("Held by:", fmt.Sprintf("the job %s (%s), which uses %d of its %d slots",
				holder.GetJobId(), holder.GetName(), holder.GetSlots()-holder.GetIdle(), holder.GetSlots()))
		}
	}
	t.row("Queued:", status.GetQueued())
	if link := status.GetWebUrl(); link != "" {
		t.row("Web page:", link)
	}
	for _, replica := range status.GetReplicas() {
		for _, disk := range replica.GetDisks() {
			if disk.GetFull() {
				t.row("Disk full:", diskState(replica, disk))
			}
		}
	}
	if caller := status.GetCaller(); caller != nil {
		t.row("Token:", callerName(caller))
	}
	if len(status.GetBuilds()) > 0 {
		t.row("Builds:", buildNames(status.GetBuilds()))
	}
	for _, driver := range status.GetDrivers() {
		t.row("Driver:", driverState(driver))
	}
	replicaRows(t, status)
	tenantRows(t, status.GetTenants())
	for _, browser := range status.GetBrowsers() {
		t.row()
		t.row("Browser:", browserName(browser))
		t.row("State:", browserState(browser))
		t.row("Backend:", browser.GetBackend())
		t.row("Endpoint:", browser.GetEndpoint())
		t.row("Version:", browser.GetVersion().GetProduct())
		t.row("Owner:", browserOwner(browser))
		if browser.GetLaunched() && browser.GetConnected() {
			t.row("Confinement:", confinement(browser))
		}
		t.row("Capabilities:", capabilityNames(browser.GetCapabilities()))
		t.row("Leases:", browser.GetLeases())
	}
}

func buildNames(all []*v1.Build) string {
	var names []string
	for _, build := range all {
		if name := strings.TrimSpace(build.GetName() + " " + build.GetVersion()); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func driverState(driver *v1.Driver) string {
	if driver.GetProblem() != "" {
		return driver.GetName() + " cannot be used: " + driver.GetProblem()
	}
	state := driver.GetName() + " " + cmp.Or(driver.GetVersion(), "(no version is installed yet)")
	if version := driver.GetBrowserVersion(); version != "" {
		state += ", with its browser " + version
	}
	return state + "; confinement is " + driver.GetConfinement()
}

func replicaRows(t *table, status *v1.GetStatusResponse) {
	if !slices.ContainsFunc(status.GetReplicas(), func(r *v1.Replica) bool { return r.GetName() != "" }) {
		return
	}
	t.row()
	t.row("REPLICA", "LEASES", "QUEUED", "VERSION", "UP", "STATE")
	for _, r := range status.GetReplicas() {
		state := brokerState(&v1.GetStatusResponse{Ready: r.GetReady(), Replicas: []*v1.Replica{r}})
		t.row(r.GetName(), fmt.Sprintf("%d of %d", r.GetLeases(), r.GetMaxLeases()), r.GetQueued(), r.GetVersion(),
			seconds(time.Since(r.GetStartTime().AsTime())), state)
	}
	for _, missing := range status.GetMissingReplicas() {
		t.row(missingName(missing), "", "", "", "", "no answer: "+missing.GetError())
	}
}

func tenantRows(t *table, tenants []*v1.Tenant) {
	if len(tenants) == 0 {
		return
	}
	t.row()
	t.row("TENANT", "LEASES", "QUEUED", "QUOTA")
	for _, tenant := range tenants {
		quota := "none"
		if tenant.GetQuota() > 0 {
			quota = fmt.Sprint(tenant.GetQuota())
		}
		t.row(tenant.GetName(), tenant.GetLeases(), tenant.GetQueued(), quota)
	}
}

func callerName(caller *v1.Caller) string {
	name := fmt.Sprintf("%s, %s of the tenant %s", caller.GetToken(), caller.GetRole(), caller.GetTenant())
	if caller.GetAllTenants() {
		return name + " and of all others"
	}
	return name
}

func missingName(missing *v1.MissingReplica) string {
	return cmp.Or(missing.GetName(), missing.GetAddress())
}

func browserName(browser *v1.Browser) string {
	if browser.GetReplica() != "" {
		return browser.GetId() + " on " + browser.GetReplica()
	}
	return browser.GetId()
}

func brokerState(status *v1.GetStatusResponse) string {
	switch replicas := status.GetReplicas(); {
	case len(replicas) == 1 && replicas[0].GetDrain() != nil:
		return drainState(replicas[0].GetDrain())
	case status.GetDraining():
		return "draining: it is stopping, and takes no new leases"
	case !status.GetReady():
		return "not ready: it has no browser that answers"
	}
	return "ready"
}

func browserState(browser *v1.Browser) string {
	switch {
	case browser.GetConnected() && browser.GetError() != "":
		return "connected, but " + browser.GetError()
	case browser.GetConnected():
		return "connected"
	case browser.GetError() == "":
		return "connecting"
	}
	return "not connected: " + browser.GetError()
}

func confinement(browser *v1.Browser) string {
	state := "off"
	if browser.GetConfined() {
		state = "on (Landlock)" + guards(browser)
	}
	note, _, _ := strings.Cut(browser.GetConfinement(), "\n") // the browser's output follows, which the broker's log has
	if note == "" {
		return state
	}
	return state + ": " + note
}

// guards says what the kernel guards, and what it is too old for.
func guards(browser *v1.Browser) string {
	if len(browser.GetGuards()) == 0 {
		return "" // the broker does not tell
	}
	text, missing := " for "+strings.Join(browser.GetGuards(), ", "), []string(nil)
	for _, guard := range confine.AllGuards {
		if !slices.Contains(browser.GetGuards(), string(guard)) {
			missing = append(missing, string(guard))
		}
	}
	if len(missing) > 0 {
		text += "; this kernel cannot guard " + strings.Join(missing, ", ")
	}
	return strings.ReplaceAll(text, string(confine.TCP), "TCP (with a worker's own flags)")
}

func diskState(replica *v1.Replica, disk *v1.Disk) string {
	state := fmt.Sprintf("%s left in the %s folder", humanize.IBytes(uint64(disk.GetAvailableBytes())), disk.GetFolder())
	if replica.GetName() != "" {
		return state + " on " + replica.GetName()
	}
	return state
}

func browserOwner(browser *v1.Browser) string {
	if browser.GetLaunched() {
		return "the broker (launched; closed when the broker stops)"
	}
	return "someone else (attached; never closed by the broker)"
}

// capabilityNames reads the message's fields, so that a new capability needs no change here.
func capabilityNames(capabilities *v1.Capabilities) string {
	var names []string
	message := capabilities.ProtoReflect()
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); message.Has(field) {
			names = append(names, strings.ReplaceAll(string(field.Name()), "_", "-"))
		}
	}
	return strings.Join(names, ", ")
}
