//go:build deploy

package deploy

import (
	"slices"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// required are the fewest values that the chart takes.
var required = []string{"--set",
	"image.repository=registry.example/browser-broker,tokens.secretName=tokens,tls.secretName=tls"}

func TestBadValuesAreRefused(t *testing.T) {
	t.Parallel()
	helm := func(t *testing.T, args ...string) *h.Process { return start(t, tool(t, "helm"), args...) }
	helm(t, "lint", "--strict", chart(t), "--values", "testdata/everything.yaml").Succeeds()
	helm(t, "template", chart(t)).Fails("image.repository is required", "tokens.secretName is required", "providedInFront")

	// Helm reports every mistake of one kind, so each run has several. The keys are values, as for --set.
	for name, mistakes := range map[string]map[string]string{
		"schema": {
			"replicas=-1":                    "/replicas",
			"maxLeases=0":                    "/maxLeases",
			"replicaCount=3":                 "replicaCount",
			"tls.secret=tls":                 "'secret' not allowed",
			"drain.timeoutSeconds=5m":        "/drain/timeoutSeconds",
			"sandbox.enabled=no":             "/sandbox/enabled",
			"podSecurityContext.runAsUser=0": "/podSecurityContext/runAsUser",
			"storage.shm=1GB":                "/storage/shm",
			"keda.minReplicas=0":             "/keda/minReplicas",
			"settings.Listen=x":              "Listen",
			"networkPolicy.from=null":        "from",
			"advertiseURL=broker.example":    "/advertiseURL",
		},
		"contradictions": {
			"tls.providedInFront=true":                          "exclude each other",
			"sandbox.enabled=false,sandbox.localhostProfile=x":  "needs sandbox.enabled",
			"sharedVolume.existingClaim=x":                      "needs sharedVolume.enabled",
			"ingress.enabled=true,ingress.grpc.host=a":          "two different hosts",
			"service.type=LoadBalancer":                         "add an ipBlock",
			"prometheusRule.enabled=true":                       "prometheusRule needs",
			"keda.enabled=true":                                 "keda needs",
			"keda.minReplicas=11":                               "more than keda.maxReplicas",
			"keda.authModes=bearer":                             "go together",
			"settings.drain-timeout=1h":                         "use drain.timeoutSeconds",
			"settings.listen=:1":                                "settings.listen is not allowed",
			"browserFlags={--no-sandbox,--disable-gpu-sandbox}": "--disable-gpu-sandbox: to go without",
			"extraEnv[0].name=BROKER_BROWSER_FLAG":              "use browserFlags",
		},
		"missing secrets": {
			"serviceMonitor.enabled=true": "serviceMonitor.token.secretName is required",
			"tls.clientCA.secretName=ca":  "clientCertSecretName is required",
			"tls.secretName=":             "tls.clientCA needs tls.secretName",
		},
	} {
		t.Run(name, func(t *testing.T) {
			args, complaints := slices.Concat([]string{"template", chart(t)}, required), []string{}
			for value, complaint := range mistakes {
				args, complaints = append(args, "--set", value), append(complaints, complaint)
			}
			helm(t, args...).Fails(complaints...)
		})
	}
}
