package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/sys/smallfile"
)

func (a *app) tokenCommand() *cobra.Command {
	var tenant, file string
	var entry auth.Entry
	create := newCommand("new --tenant=NAME [flags]", "Make a token and its entry for the broker's tokens file")
	create.Long = `Print a new token on stdout. It is shown this once: the tokens file has only its hash.
The entry is added to --file, or else shown on stderr. No broker is asked.`
	create.Example = "  brokerctl token new --tenant web --name ci --file tokens.yaml"
	flags := create.Flags()
	flags.StringVar(&tenant, "tenant", "", "the `tenant` whose token it is")
	flags.StringVar(&entry.Name, "name", "", "its `name` in the file and in logs (default: its role and part of its hash)")
	flags.StringVar((*string)(&entry.Role), "role", string(auth.Worker), "the `role`: worker, operator or metrics")
	flags.BoolVar(&entry.AllTenants, "all-tenants", false, "let an operator see every tenant's leases, and drain")
	flags.StringVar(&file, "file", "", "the tokens `file` to add the entry to; it is made if it is missing")
	_, _ = create.MarkFlagRequired("tenant"), create.MarkFlagFilename("file")
	create.RunE = func(*cobra.Command, []string) error {
		token := auth.NewToken()
		entry.SHA256 = auth.Hash(token)
		entry.Name = cmp.Or(entry.Name, string(entry.Role)+"-"+entry.SHA256[:6])
		if err := a.storeEntry(file, tenant, entry); err != nil {
			return err
		}
		_, err := fmt.Fprintln(a.stdout, token)
		return err
	}
	return newGroup("token", "Make tokens", create)
}

func (a *app) storeEntry(file, tenant string, entry auth.Entry) error {
	alone, err := auth.AddEntry(nil, tenant, entry)
	if err != nil {
		return err
	}
	if file == "" {
		_, err = fmt.Fprintf(a.stderr, "# Merge this into the broker's --tokens-file.\n%s", alone)
		return err
	}
	if err := editFile(file, func(old []byte) ([]byte, error) { return auth.AddEntry(old, tenant, entry) }); err != nil {
		return fmt.Errorf("%s is unchanged: %w", file, err)
	}
	a.say("added the token %s of the tenant %s to %s", entry.Name, tenant, file)
	return nil
}

// editFile replaces a file in one step. The draft is also a lock, so that two edits at once cannot lose one.
func editFile(path string, edit func([]byte) ([]byte, error)) (err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	draft, err := os.OpenFile(path+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) // hashes are no secrets
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("another edit is under way; if none is, remove %s.lock", path)
	} else if err != nil {
		return err
	}
	defer func() {
		_ = draft.Close()
		if err != nil {
			_ = os.Remove(draft.Name())
		}
	}()
	data, err := smallfile.Read(path, smallfile.Settings)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if data, err = edit(data); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil {
		if err := errors.Join(copyOwner(draft, info), draft.Chmod(info.Mode().Perm())); err != nil {
			return err
		}
	}
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
