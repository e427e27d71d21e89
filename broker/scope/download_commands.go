package scope

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// DownloadSetting is what a client asked for with setDownloadBehavior.
type DownloadSetting struct {
	Behavior string // empty until a client has asked
	Path     string // on the worker's disk
}

// Saves reports whether the client wants downloads at Path.
func (s DownloadSetting) Saves() bool { return s.Behavior == "allow" || s.Behavior == "allowAndName" }

func (s DownloadSetting) check() error {
	switch {
	case !s.Saves() && s.Behavior != "deny" && s.Behavior != "default":
		return envelope.Errorf(envelope.CodeInvalidParams, "Invalid parameters: unknown behavior")
	case s.Saves() && s.Path == "":
		return envelope.Errorf(envelope.CodeInvalidParams, "downloadPath not provided")
	case len(s.Path) > lease.MaxDownloadPath:
		return envelope.Errorf(envelope.CodeInvalidParams, "downloadPath may be %d bytes long", lease.MaxDownloadPath)
	}
	return nil
}

// setDownloadBehavior succeeds also where no download can reach the worker: Playwright cannot connect without it.
func setDownloadBehavior(c *Command) (err error) {
	s, setting := c.scope, DownloadSetting{c.Params.String("behavior"), c.Params.String("downloadPath")}
	if err := setting.check(); err != nil {
		return err
	}
	if c.Method == "Browser.setDownloadBehavior" {
		if c.ContextID, err = c.namedContext(contextNotFound); err != nil {
			return err
		}
		if err := c.hearDownloads(c.Params.Bool("eventsEnabled")); err != nil {
			return err
		}
	}
	apply := func(ctx context.Context, id string) error { return s.applyDownloadSetting(ctx, id, setting) }
	switch {
	case c.inOwnersContext(): // the browser's setting is the owner's
		s.withLock(func() { s.borrowedDownloads = setting })
	case c.ContextID == "":
		err = s.setUpDefault(c.Context(), apply)
	default:
		err = apply(c.Context(), c.ContextID)
	}
	if err != nil {
		return err
	}
	return c.answer(nil)
}

func (c *Command) hearDownloads(on bool) error {
	return c.locked(func() error {
		if delete(c.scope.downloaders, c.session); on {
			c.scope.downloaders[c.session] = struct{}{}
		}
		return nil
	})
}

// effective puts the lease's own folder in place of Chrome's default behaviour.
func (s *Scope) effective(setting DownloadSetting) DownloadSetting {
	if folder := s.options.DownloadFolder; folder != "" && !setting.Saves() && setting.Behavior != "deny" {
		return DownloadSetting{"allow", folder}
	}
	return setting
}

// startDownloads gives a context that is new to the lease the default behaviour. Until then it denies downloads.
func (s *Scope) startDownloads(ctx context.Context, contextID string) error {
	if s.options.DownloadFolder == "" {
		return nil
	}
	return s.applyDownloadSetting(ctx, contextID, DownloadSetting{})
}

func (s *Scope) applyDownloadSetting(ctx context.Context, contextID string, setting DownloadSetting) error {
	setting = s.effective(setting)
	params := denial(contextID)
	if setting.Saves() && s.downloader != nil {
		if folder := s.downloader.Folder(contextID); folder != "" {
			params["behavior"], params["downloadPath"] = "allowAndName", folder
		}
	}
	return s.browser.exchange(ctx, "", "Browser.setDownloadBehavior", params, func(reply envelope.Message) error {
		if c := s.browser.contexts[contextID]; c != nil && reply.Error == nil {
			c.downloads = setting
		}
		return reply.Decode(nil)
	})
}

// DenyDownloads keeps a context's downloads out of the folder of whoever runs the browser. From the first call on,
// the broker hears of all downloads.
func (b *Browser) DenyDownloads(contextID string) {
	b.root.Post("Browser.setDownloadBehavior", denial(contextID), nil)
}

func denial(contextID string) cdp.Params {
	return cdp.Params{"browserContextId": contextID, "behavior": "deny", "eventsEnabled": true}
}

func cancelDownload(c *Command) error {
	guid := c.Params.String("guid")
	if _, err := c.namedContext(contextNotFound); err != nil {
		return err
	}
	c.viaBrowser()
	return c.locked(func() error {
		d := c.scope.ownDownloads[guid]
		if d == nil {
			return envelope.Errorf(envelope.CodeInvalidParams, "No download item found for the given GUID")
		}
		if d.abort != nil {
			d.abort() // to the client it is still in progress
		}
		if c.Params.Delete("browserContextId"); !d.Borrowed {
			c.Params.Set("browserContextId", d.ContextID)
		}
		return nil
	})
}
