/* What a table that refreshes needs of the system. */
#ifndef PMCVIEW_TERMINAL_H
#define PMCVIEW_TERMINAL_H

/* The height of the terminal at standard output, which will then obey escape codes; 0 if there is no such terminal. */
unsigned terminal_rows(void);
void terminal_sleep_ms(unsigned ms);

#endif
