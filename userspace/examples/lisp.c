// SPDX-License-Identifier: MIT
/*
 * A small Lisp on a collected heap: lisp [--stress] [--stats] < PROGRAM
 *
 * It has integers, symbols, pairs and closures, with proper tail calls, and it
 * prints the value of each expression that is not a definition. The one rule for
 * the collector: a value that is needed after an allocation is kept in a root.
 */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <ralloc_gc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH	5000
#define MAX_TOKEN	64

/* The empty list, which is also false, is NULL. Integers and built-ins are tagged. */
typedef struct cell *value;

enum type { NIL, INTEGER, BUILTIN, PAIR, CLOSURE, SYMBOL };

/* A closure is (parameters . body) and an environment. A symbol is its global value and the next. */
struct cell {
	value car, cdr;
	char name[];
};

enum builtin { QUOTE, IF, DEFINE, LAMBDA, CONS, CAR, CDR, EQ, ADD, SUBTRACT, MULTIPLY, LESS, BUILTINS };

static const char *const builtin_names[BUILTINS] = {
	"quote", "if", "define", "lambda", "cons", "car", "cdr", "eq?", "+", "-", "*", "<",
};

#define UNBOUND	((value)4)

static struct ralloc_gc_thread *me;
static value *symbols;
static int depth;

#define ROOT(v)	ralloc_gc_root(me, (value)(v))

static enum type type_of(value v)
{
	if (!v)
		return NIL;
	if ((uintptr_t)v & RALLOC_GC_TAG_MASK)
		return (uintptr_t)v & 1 ? INTEGER : BUILTIN;
	return ralloc_gc_type(v);
}

static value expect(value v, enum type type)
{
	if (!v || type_of(v) != type)
		errx(1, "expected %s", type == PAIR ? "a pair" : type == SYMBOL ? "a symbol" :
				       type == INTEGER ? "an integer" : "a function");
	return v;
}

static value car(value v)
{
	return expect(v, PAIR)->car;
}

static value cdr(value v)
{
	return expect(v, PAIR)->cdr;
}

static value from_integer(__int128 n)
{
	if (n > INTPTR_MAX / 2 || n < INTPTR_MIN / 2)
		errx(1, "integer overflow");
	return (value)(intptr_t)(n * 2 + 1);
}

static __int128 to_integer(value v)
{
	return (intptr_t)expect(v, INTEGER) >> 1;
}

static value make(enum type type, value first, value second, size_t bytes)
{
	RALLOC_GC_SCOPE(me);
	value *a = ROOT(first), *b = ROOT(second);
	value cell = ralloc_gc_alloc(me, type, 2, bytes);

	if (!cell)
		errx(1, "%s", ralloc_gc_strerror(errno));
	cell->car = *a;
	cell->cdr = *b;
	return cell;
}

static value cons(value first, value second)
{
	return make(PAIR, first, second, 0);
}

static value intern(const char *name)
{
	for (value symbol = *symbols; symbol; symbol = symbol->cdr)
		if (!strcmp(symbol->name, name))
			return symbol;
	*symbols = make(SYMBOL, UNBOUND, *symbols, strlen(name) + 1);
	memcpy((*symbols)->name, name, strlen(name));
	return *symbols;
}

static void descend(void)
{
	if (++depth > MAX_DEPTH)
		errx(1, "nested too deeply");
}

/* The next character that is not space or comment, which is left unread. */
static int peek(void)
{
	int c;

	for (bool comment = false; (c = getchar()) != EOF; comment &= c != '\n') {
		comment |= c == ';';
		if (!comment && !isspace(c))
			break;
	}
	return ungetc(c, stdin);
}

static value read_atom(void)
{
	char token[MAX_TOKEN], *end;
	size_t length = 0;
	long number;
	int c;

	while (isgraph(c = getchar()) && !strchr("();", c)) {
		if (length == MAX_TOKEN - 1)
			errx(1, "name too long");
		token[length++] = c;
	}
	if (!length)
		errx(1, "unexpected %s", c == EOF ? "end of input" : "character");
	ungetc(c, stdin);
	token[length] = '\0';
	number = strtol(token, &end, 10);
	return *end ? intern(token) : from_integer(number);
}

static value read_value(void)
{
	RALLOC_GC_SCOPE(me);
	value *list = ROOT(NULL), *last = ROOT(NULL);
	int c = peek();

	if (c != '(' && c != '\'')
		return read_atom();
	getchar();
	descend();
	if (c == '\'') {
		*list = cons(read_value(), NULL);
		/* Not cons(intern(...), *list), which may read the root before it allocates. */
		*last = intern("quote");
		*list = cons(*last, *list);
	} else {
		while (peek() != ')') {
			value cell = cons(read_value(), NULL);

			*(*last ? &(*last)->cdr : list) = cell;
			*last = cell;
		}
		getchar();
	}
	depth--;
	return *list;
}

static void print(value v)
{
	enum type type = type_of(v);

	if (type == INTEGER) {
		printf("%ld", (long)to_integer(v));
	} else if (type == SYMBOL) {
		fputs(v->name, stdout);
	} else if (type == CLOSURE || type == BUILTIN) {
		fputs("#<function>", stdout);
	} else {
		descend();
		putchar('(');
		for (; v && type_of(v) == PAIR; v = v->cdr) {
			print(v->car);
			fputs(!v->cdr ? "" : type_of(v->cdr) == PAIR ? " " : " . ", stdout);
		}
		if (v)
			print(v);
		putchar(')');
		depth--;
	}
}

/* An environment is a list of (symbol . value). */
static value look_up(value symbol, value env)
{
	for (; env; env = env->cdr)
		if (env->car->car == symbol)
			return env->car->cdr;
	if (symbol->car == UNBOUND)
		errx(1, "%s is not defined", symbol->name);
	return symbol->car;
}

static value eval(value expression, value environment);

static value call_builtin(enum builtin builtin, value *args, value *env)
{
	RALLOC_GC_SCOPE(me);
	bool unary = builtin == CAR || builtin == CDR;
	value *a = ROOT(eval(car(*args), *env)), b;

	if (cdr(unary ? *args : cdr(*args)))
		errx(1, "too many arguments");
	if (unary)
		return builtin == CAR ? car(*a) : cdr(*a);

	b = eval(car(cdr(*args)), *env);
	switch (builtin) {
	case CONS:
		return cons(*a, b);
	case EQ:
		return *a == b ? from_integer(1) : NULL;
	case LESS:
		return to_integer(*a) < to_integer(b) ? from_integer(1) : NULL;
	case MULTIPLY:
		return from_integer(to_integer(*a) * to_integer(b));
	default:
		return from_integer(to_integer(*a) + (builtin == ADD ? 1 : -1) * to_integer(b));
	}
}

/* The environment in which @closure's body runs. */
static value bind(value *closure, value *args, value *env)
{
	RALLOC_GC_SCOPE(me);
	value checked = expect(*closure, CLOSURE);
	value *inner = ROOT(checked->cdr), *names = ROOT(car(checked->car));

	for (; *names && *args; *names = cdr(*names), *args = cdr(*args)) {
		value argument = eval(car(*args), *env);
		value binding = cons(expect(car(*names), SYMBOL), argument);

		*inner = cons(binding, *inner);
	}
	if (*names || *args)
		errx(1, "wrong number of arguments");
	return *inner;
}

/* Evaluate a list. Returns true if *@x is its value, and false if it is a tail call's expression. */
static bool apply(value *x, value *env)
{
	RALLOC_GC_SCOPE(me);
	value *function = ROOT(eval(car(*x), *env));
	value *args = ROOT(cdr(*x));
	enum builtin builtin = (uintptr_t)*function >> 3;

	if (type_of(*function) != BUILTIN) {
		*env = bind(function, args, env);
		*x = car(cdr(expect(*function, CLOSURE)->car));
		return false;
	}

	switch (builtin) {
	case IF:
		*x = eval(car(*args), *env);
		*x = car(*x ? cdr(*args) : cdr(cdr(*args)));
		return false;
	case QUOTE:
		*x = car(*args);
		break;
	case DEFINE:
		*x = eval(car(cdr(*args)), *env);
		expect(car(*args), SYMBOL)->car = *x;
		break;
	case LAMBDA:
		*x = make(CLOSURE, *args, *env, 0);
		break;
	default:
		*x = call_builtin(builtin, args, env);
	}
	return true;
}

static value eval(value expression, value environment)
{
	RALLOC_GC_SCOPE(me);
	value *x = ROOT(expression), *env = ROOT(environment);
	bool done = false;

	descend();
	while (!done && type_of(*x) == PAIR)
		done = apply(x, env);
	depth--;
	return !done && type_of(*x) == SYMBOL ? look_up(*x, *env) : *x;
}

int main(int argc, char **argv)
{
	int stress = 0, show_stats = 0, c;
	const struct option flags[] = {
		{ "stress", no_argument, &stress, RALLOC_GC_STRESS },
		{ "stats", no_argument, &show_stats, 1 },
		{ 0 }
	};
	struct ralloc_gc_heap *heap;
	struct ralloc_gc_stats stats;

	while (!(c = getopt_long(argc, argv, "", flags, NULL)))
		;
	if (c != -1 || optind != argc)
		errx(2, "usage: lisp [--stress] [--stats] < PROGRAM");

	heap = ralloc_gc_open(&(struct ralloc_gc_options){ .flags = stress });
	me = heap ? ralloc_gc_attach(heap) : NULL;
	if (!me)
		errx(1, "%s", ralloc_gc_strerror(errno));
	symbols = ROOT(NULL);
	for (uintptr_t i = 0; i < BUILTINS; i++)
		intern(builtin_names[i])->car = (value)(i << 3 | 2);

	while (peek() != EOF) {
		value x = read_value();
		bool quiet = type_of(x) == PAIR && type_of(x->car) == SYMBOL &&
			     !strcmp(x->car->name, "define");

		x = eval(x, NULL);
		if (!quiet) {
			print(x);
			putchar('\n');
		}
	}

	if (show_stats && !ralloc_gc_stats(heap, &stats))
		fprintf(stderr, "%llu flips, %llu traps, %llu KiB held, longest pause %llu us\n",
			stats.flips, stats.traps, stats.held / 1024, stats.max_pause_ns / 1000);
	ralloc_gc_close(heap);
	return 0;
}
