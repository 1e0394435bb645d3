/* The slips that people make on the command line, and what to type instead. */
#ifndef GPUSIM_CLI_MISTAKES_H
#define GPUSIM_CLI_MISTAKES_H

#include "cli/options.h"

/* A first word that is no command may be a run's input, unless it is more like a command. */
bool mistakes_is_like_verb(const char *word);

/* Each of these is false: for an unknown command, an unknown option, and another command's. */
bool mistakes_fail_verb(const char *word, struct error *err);
bool mistakes_fail_option(const struct options *options, const char *name, struct error *err);
bool mistakes_fail_misplaced(const struct options *options, enum option option, struct error *err);

/* Fails if a program is given as an input. */
bool mistakes_check_program(const struct options *options, struct error *err);

/* Fails on too many arguments, and on words that belong elsewhere in the command. */
bool mistakes_check_words(const struct options *options, struct error *err);

/* Of an option that is given twice, where only the last counts. */
void mistakes_warn_of_repeats(const struct options *options, FILE *out);

/* After a command has failed, adds anything that its words explain. */
void mistakes_add_advice(const struct options *options, struct error *err);

/* Adds a space and the word, quoted if a shell would need that. */
void append_for_shell(struct error *err, const char *word);

#endif
