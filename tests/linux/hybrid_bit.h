/* Lets the mock PMU decide whether CPUID tells the library of library.c that the CPU is hybrid. */
#ifndef HYBRID_BIT_H
#define HYBRID_BIT_H

void set_hybrid_bit(int is_hybrid);

#endif
