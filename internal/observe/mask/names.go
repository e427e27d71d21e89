package mask

import (
	"slices"
	"strings"
)

// secretParts make a name secret wherever they are in it, whatever its case and punctuation.
var secretParts = []string{
	"token", "password", "passwd", "passphrase", "passcode", "secret", "credential", "authorization", "cookie", "apikey",
	"accesskey", "privatekey", "sessionid", "sessionkey", "sessid", "signature", "csrf", "xsrf", "samlresponse",
	"clientassertion", "codeverifier",
}

// secretEndings do so as its last word only, which spares "author", "passenger" and "session_count".
var secretEndings = strings.Fields("auth bearer cvc cvv jwt otp pass pin pw pwd session sid totp")

func secretName(name string) bool {
	letters, lastWord := make([]byte, 0, 64), 0
	for i := range len(name) {
		if c := name[i]; isLetter(c) {
			if i > 0 && (!isLetter(name[i-1]) || c < 'a' && name[i-1] >= 'a') {
				lastWord = len(letters)
			}
			letters = append(letters, c|0x20)
		}
	}
	flat := string(letters)
	return slices.Contains(secretEndings, flat[lastWord:]) ||
		len(flat) >= 4 && slices.ContainsFunc(secretParts, func(part string) bool { return strings.Contains(flat, part) })
}

// secretParameter adds names that are secrets in URLs and forms, as in OAuth, and everyday words elsewhere.
func secretParameter(name string) bool {
	return secretName(name) || slices.Contains([]string{"code", "key", "sig", "ticket"}, strings.ToLower(name))
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isAlphanumeric(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' }
