// Package pid1 lets a program be the first process of a container without leaving zombies.
//
// The first process inherits every orphan and has to wait for it. Waiting for any child inside the program would take
// exit statuses away from os/exec, so the first process runs the program again as its child, and only supervises it.
package pid1
