/* The terminal on standard output: its size, and taking it over in a way that always ends. */
#include "terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, with no cursor and no wrapping; and back. */
static const char enter_codes[] = "\033[?1049h\033[?25l\033[?7l";
static const char leave_codes[] = "\033[?7h\033[?25h\033[?1049l";

enum { CONTROL_L = 12 };

/* A driver's thread may be the one that gets a signal. `is_taken` publishes `found_modes`. */
static struct termios found_modes;
static atomic_bool is_taken;
static int signal_pipe[2] = {-1, -1};

bool terminal_is_capable(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && kind != NULL && *kind != '\0' && strcmp(kind, "dumb") != 0;
}

page terminal_page(bool is_live)
{
    struct winsize size = {0};
    const bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0;
    const char *no_color = getenv("NO_COLOR");
    return (page){.out = stdout,
                  .columns = size.ws_col != 0 ? size.ws_col
                             : is_terminal    ? 80
                                              : USHRT_MAX,
                  .rows = !is_live           ? INT_MAX
                          : size.ws_row != 0 ? size.ws_row
                                             : 24,
                  .has_styles = is_live && (no_color == NULL || *no_color == '\0'),
                  .is_live = is_live};
}

/* A terminal that has gone is noticed by the next wait. */
static void put(const char *text, size_t length)
{
    while (length > 0) {
        const ssize_t count = write(STDOUT_FILENO, text, length);
        if (count > 0) {
            text += count;
            length -= (size_t)count;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return;
        }
    }
}

static bool is_in_background(void)
{
    const pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* A signal's handler may call it. */
void terminal_close(void)
{
    if (atomic_exchange(&is_taken, false)) {
        put(leave_codes, sizeof leave_codes - 1);
        if (!is_in_background()) {
            tcsetattr(STDOUT_FILENO, TCSAFLUSH, &found_modes);
        }
    }
}

static void take(void)
{
    if (!is_taken && tcgetattr(STDOUT_FILENO, &found_modes) != 0) {
        return;
    }
    struct termios modes = found_modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_iflag &= ~(tcflag_t)IXON;
    modes.c_oflag |= OPOST | ONLCR;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    const bool was_taken = atomic_exchange(&is_taken, true);
    tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
    if (!was_taken) {
        put(enter_codes, sizeof enter_codes - 1);
    }
}

/* The modes are set each time, since a shell resets them when SIGSTOP comes unannounced. */
void terminal_draw(const char *text, size_t length)
{
    if (!is_in_background()) {
        take();
        put(text, length);
    }
}

static void pass_on(int number)
{
    const int error = errno;
    const char byte = (char)number;
    (void)!write(signal_pipe[1], &byte, 1);
    errno = error;
}

static void leave_and_die(int number)
{
    terminal_close();
    signal(number, SIG_DFL);
    raise(number);
}

/* One that the parent has had ignored stays so. */
static void catch_signal(int number, void (*handler)(int))
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN) {
        action = (struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART};
        sigaction(number, &action, NULL);
    }
}

gb_status terminal_open(void)
{
    static const int passed[] = {SIGINT, SIGTERM, SIGTSTP, SIGCONT, SIGWINCH};
    static const int fatal[] = {SIGHUP, SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,  SIGILL,
                                SIGFPE, SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
    if (pipe2(signal_pipe, O_NONBLOCK | O_CLOEXEC) != 0) {
        return FAIL("cannot make a pipe: %s", strerror(errno));
    }
    at_quick_exit(terminal_close);
    for (size_t i = 0; i < COUNT(passed); i++) {
        catch_signal(passed[i], pass_on);
    }
    for (size_t i = 0; i < COUNT(fatal); i++) {
        catch_signal(fatal[i], leave_and_die);
    }
    return GB_OK;
}

static void suspend(void)
{
    terminal_close();
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    catch_signal(SIGTSTP, pass_on);
}

static terminal_event take_signals(void)
{
    for (char number = 0; read(signal_pipe[0], &number, 1) == 1;) {
        if (number == SIGINT || number == SIGTERM) {
            /* A second one ends the program at once, should a driver be slow to let go. */
            catch_signal(SIGINT, leave_and_die);
            catch_signal(SIGTERM, leave_and_die);
            return TERMINAL_QUIT;
        }
        if (number == SIGTSTP) {
            suspend();
        }
    }
    return TERMINAL_REDRAW;
}

static terminal_event take_keys(void)
{
    char keys[64];
    const ssize_t count = read(STDIN_FILENO, keys, sizeof keys - 1);
    if (count <= 0) {
        return count < 0 && (errno == EAGAIN || errno == EINTR) ? TERMINAL_QUIET : TERMINAL_QUIT;
    }
    keys[count] = '\0';
    /* Some function keys send a sequence that ends in a capital Q. */
    return memchr(keys, 'q', (size_t)count) != NULL || keys[0] == 'Q' ? TERMINAL_QUIT
           : strchr(keys, CONTROL_L) != NULL                          ? TERMINAL_REDRAW
                                                                      : TERMINAL_QUIET;
}

terminal_event terminal_wait(uint64_t duration_ns)
{
    const bool has_keys = is_taken && !is_in_background() && isatty(STDIN_FILENO);
    struct pollfd sources[] = {{.fd = signal_pipe[0], .events = POLLIN},
                               {.fd = STDOUT_FILENO},
                               {.fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN}};
    poll(sources, COUNT(sources), (int)((duration_ns + 999999) / 1000000));
    return sources[0].revents != 0   ? take_signals()
           : sources[1].revents != 0 ? TERMINAL_QUIT
           : sources[2].revents != 0 ? take_keys()
                                     : TERMINAL_QUIET;
}
