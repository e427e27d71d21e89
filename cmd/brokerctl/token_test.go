package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserbroker/browserbroker/internal/auth"
)

func runToken(args string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	code = execute(strings.Fields("token "+args), &out, &errs)
	return code, strings.TrimSpace(out.String()), errs.String()
}

func TestNewTokenIsShownOnceAndStoredAsItsHash(t *testing.T) {
	code, token, entry := runToken("new --tenant web")
	if file, err := auth.Parse([]byte(entry)); code != 0 || err != nil ||
		file.Tenants["web"].Tokens[0].SHA256 != auth.Hash(token) {
		t.Errorf("exit code %d and %v, with the entry:\n%s", code, err, entry)
	}

	dir := t.TempDir()
	file, link := filepath.Join(dir, "tokens.yaml"), filepath.Join(dir, "link")
	if os.WriteFile(file, []byte("# ours\n"), 0o600) != nil || os.Symlink(file, link) != nil {
		t.Fatal("cannot make the file")
	}
	_, token, _ = runToken("new --tenant web --name ci --file " + link)
	stored, _ := os.ReadFile(file)
	if text := string(stored); !strings.Contains(text, auth.Hash(token)) || strings.Contains(text, token) {
		t.Errorf("the file has:\n%s", text)
	}
	if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode became %v", info.Mode())
	}

	refused := func(args, says string) {
		t.Helper()
		code, token, stderr := runToken(args)
		if now, _ := os.ReadFile(file); code == 0 || token != "" || !strings.Contains(stderr, says) ||
			string(now) != string(stored) {
			t.Errorf("%s: exit code %d, %q and %q, and the file has:\n%s", args, code, token, stderr, now)
		}
	}
	refused("nwe", "unknown command")
	refused("new --tenant web --name ci --file "+file, "is taken")
	refused("new --tenant web --role admin --file "+file, "role must be")
	if err := os.Mkdir(file+".lock", 0o700); err != nil {
		t.Fatalf("a failed edit left its lock: %v", err)
	}
	refused("new --tenant web --file "+file, "another edit")
}
