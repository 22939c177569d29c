package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// printHelp calls the program what the user does.
func (l *commandLine) printHelp(v verb, name string) error {
	text := v.help
	switch {
	case name == theAgent:
		text = l.overview()
	case v.standsAlone && len(v.flags) > 0:
		text += "\nFlags:\n" + l.flagsOf(v).FlagUsages()
	case len(v.flags) > 0:
		text += "\nFlags:\n" + l.flagsOf(v).FlagUsages() + "\nThe agent's settings apply too, with --kubeconfig and --context: see PROGRAM --help.\n"
	}
	_, err := fmt.Print(strings.ReplaceAll(text, "PROGRAM", l.program()))
	return err
}

func (l *commandLine) overview() string {
	var usage strings.Builder
	plugin := "Linked as " + pluginName + " on your PATH, this is the plug-in: kubectl landb COMMAND."
	if l.isPlugin() {
		plugin = "This is " + ownName + " as a kubectl plug-in. Give flags after \"landb\"."
	} else {
		fmt.Fprintf(&usage, "  PROGRAM %-18s run the agent of one node\n", "[flags]")
	}
	for _, name := range slices.Sorted(maps.Keys(verbs)) {
		fmt.Fprintf(&usage, "  PROGRAM %-18s %s\n", name+placeholders[verbs[name].takes], verbs[name].summary)
	}
	return fmt.Sprintf(agent.help, plugin, usage.String(), l.general.FlagUsages(), l.Flags.FlagUsages())
}

// tree describes the commands to cobra, which completes them. It does not parse for us,
// since it takes the word after an unknown flag for its value, as in "--yes release".
func (l *commandLine) tree() *cobra.Command {
	root := &cobra.Command{Use: ownName, SilenceErrors: true, SilenceUsage: true}
	if l.isPlugin() {
		root.Use = pluginName
	}
	root.PersistentFlags().AddFlagSet(l.Flags)
	root.Flags().AddFlagSet(l.general)
	for name, v := range verbs {
		child := &cobra.Command{Use: name, Short: v.summary, Run: func(*cobra.Command, []string) {}, ValidArgsFunction: cobra.NoFileCompletions}
		if name == completion {
			child.ValidArgs, child.ValidArgsFunction = []string{"bash", "fish", "zsh"}, nil
		}
		child.Flags().AddFlagSet(l.flagsOf(v))
		root.AddCommand(child)
	}
	return root
}

// complete answers a shell.
func (l *commandLine) complete(args []string) error {
	root := l.tree()
	plan, _, err := root.Find([]string{"plan"})
	if err == nil { // cobra goes by the flag, which all commands share
		err = plan.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp))
	}
	root.SetArgs(args)
	return errors.Join(err, root.Execute())
}

func (l *commandLine) printCompletion(args []string) error {
	switch root := l.tree(); strings.ToLower(strings.Join(args, " ")) {
	case "bash":
		return root.GenBashCompletionV2(os.Stdout, true)
	case "zsh":
		return root.GenZshCompletion(os.Stdout)
	case "fish":
		return root.GenFishCompletion(os.Stdout, true)
	}
	return fmt.Errorf("%s takes %s", completion, aShell)
}
