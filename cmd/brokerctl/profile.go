package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
)

func (a *app) profileCommand() *cobra.Command {
	cmd := newGroup("profile", "Manage stored logins",
		a.profileListCommand(), a.profileImportCommand(), a.profileExportCommand(), a.profileDeleteCommand())
	cmd.Long = `A profile holds cookies and localStorage on the broker. A lease starts with one
by --profile NAME, and stores its own by adding --save-profile.`
	return cmd
}

func (a *app) profileListCommand() *cobra.Command {
	cmd := newCommand("list", "List profiles, without their contents")
	output := addOutputFlag(cmd)
	cmd.RunE = a.within(transferTimeout, func(ctx context.Context, broker *client.Client, _ []string) error {
		list, err := broker.Profiles(ctx)
		if err != nil {
			return err
		}
		return output.print(a.stdout, &v1.ListProfilesResponse{Profiles: list}, func(t *table) { profileRows(t, list...) })
	})
	return cmd
}

func profileRows(t *table, list ...*v1.Profile) {
	t.row("NAME", "COOKIES", "ORIGINS", "SIZE", "UPDATED", "PROBLEM")
	for _, p := range list {
		t.row(p.GetName(), p.GetCookies(), p.GetOrigins(), humanize.IBytes(uint64(p.GetSizeBytes())),
			localTime(p.GetUpdateTime()), p.GetError())
	}
}

func (a *app) profileImportCommand() *cobra.Command {
	cmd := newCommand("import NAME FILE", "Create or replace a profile from Playwright's storageState JSON")
	cmd.Long = "Create or replace a profile from Playwright's storageState JSON. A FILE of - is standard input."
	cmd.ValidArgsFunction = a.completing(profileNames)
	output := addOutputFlag(cmd)
	cmd.RunE = a.within(transferTimeout, func(ctx context.Context, broker *client.Client, args []string) error {
		source, from := cmd.InOrStdin(), "standard input"
		if args[1] != "-" {
			file, err := os.Open(args[1])
			if err != nil {
				return err
			}
			defer file.Close()
			source, from = file, args[1]
		}
		response, err := broker.ImportProfile(ctx, args[0], source)
		if err != nil {
			return fmt.Errorf("cannot import %s: %w", from, err)
		}
		a.sayAll(response.GetNotices())
		return output.print(a.stdout, response, func(t *table) { profileRows(t, response.GetProfile()) })
	})
	return cmd
}

func (a *app) profileExportCommand() *cobra.Command {
	cmd := newCommand("export NAME [FILE]", "Write a profile as Playwright's storageState JSON, or as cookies for curl")
	cmd.Long = `Write a profile as Playwright's storageState JSON, or as a cookie file for curl.
Only you can read the FILE. Without one, it goes to standard output.`
	cmd.Example = "  brokerctl profile export admin cookies.txt --format curl"
	cmd.ValidArgsFunction = a.completing(profileNames)
	formats := []v1.ProfileFormat{v1.ProfileFormat_PROFILE_FORMAT_STORAGE_STATE, v1.ProfileFormat_PROFILE_FORMAT_CURL}
	format := formats[0]
	addChoice(cmd, "format", "the `kind` of file: json (the default) or curl", []string{"json", "curl"},
		func(place int) { format = formats[place] })
	cmd.RunE = a.within(transferTimeout, func(ctx context.Context, broker *client.Client, args []string) error {
		data, notices, err := broker.ExportProfile(ctx, args[0], format)
		if err != nil {
			return err
		}
		a.sayAll(notices)
		if len(args) == 2 && args[1] != "-" {
			return writePrivately(args[1], data)
		}
		if format == formats[0] {
			_, err = io.WriteString(a.stdout, printable.JSON(string(data))) // pages wrote it, and this may be a terminal
			return err
		}
		_, err = a.stdout.Write(data)
		return err
	})
	return cmd
}

// writePrivately follows a link, and writes into a pipe or a device where it would replace a file.
func writePrivately(path string, data []byte) error {
	if stat, err := os.Stat(path); err == nil && !stat.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o600)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := privatefile.Write(path, data); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

func (a *app) profileDeleteCommand() *cobra.Command {
	cmd := newCommand("delete NAME", "Remove a profile")
	cmd.ValidArgsFunction = a.completing(profileNames)
	cmd.RunE = a.within(callTimeout, func(ctx context.Context, broker *client.Client, args []string) error {
		return broker.DeleteProfile(ctx, args[0])
	})
	return cmd
}

func (a *app) sayAll(notices []string) {
	for _, notice := range notices {
		a.say("%s", notice)
	}
}

func profileNames(ctx context.Context, broker *client.Client) (names []cobra.Completion) {
	list, _ := broker.Profiles(ctx)
	for _, p := range list {
		names = append(names, p.GetName())
	}
	return names
}
