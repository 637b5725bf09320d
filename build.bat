@echo off
rem Builds the examples into build\. Words may come in any order:
rem
rem   run               then show this machine's counters at work (from an elevated prompt)
rem   test              then run the tests; from an elevated prompt also those on the real ETW, and the doctor
rem   bench             then print what a bracket costs (from an elevated prompt)
rem   msvc, clang, gcc  the compiler; without one, the first of these that is installed
rem
rem It also has to work in Wine's cmd, where the conditional operators always run their right side.
setlocal
cd /d "%~dp0"
for %%v in (COMPILER DO_RUN DO_TEST DO_BENCH FAILED) do set "%%v="

:next_word
if "%~1"=="" goto start
for %%w in (help --help -h) do if /i "%~1"=="%%w" goto help
if "%~1"=="/?" goto help
set "SETTING="
for %%w in (run test bench) do if /i "%~1"=="%%w" set "SETTING=DO_%%w=1"
for %%w in (msvc clang gcc) do if /i "%~1"=="%%w" set "SETTING=COMPILER=%%w"
if not defined SETTING goto unknown_word
set "%SETTING%"
shift
goto next_word

:unknown_word
echo There is no word "%~1". 1>&2
call :usage 1>&2
exit /b 1

:help
call :usage
exit /b 0

:usage
echo Usage: build [run] [test] [bench] [msvc or clang or gcc]
echo Builds the examples into build\, then does what the words say. Counters need an elevated prompt.
exit /b 0

:start
if not exist build\obj mkdir build\obj
call :choose_target
set "FOUND="
for %%c in (msvc clang gcc) do call :find_compiler %%c
if not defined FOUND goto no_compiler
set "COMPILER=%FOUND%"
echo Building with %COMPILER%.
if not "%COMPILER%"=="msvc" call :warn_of_32_bits

call :build_examples
if defined DO_RUN call :run build\compare.exe
if defined DO_TEST call :test
if defined DO_BENCH call :bench
if defined FAILED exit /b 1
exit /b 0

:no_compiler
if not defined COMPILER set "COMPILER=C"
echo No %COMPILER% compiler was found. Install one, then open a new prompt: 1>&2
echo   msvc   Visual Studio or its Build Tools, with "Desktop development with C++" 1>&2
echo   clang  LLVM, with its bin folder on the PATH 1>&2
echo   gcc    MinGW-w64, from MSYS2 or w64devkit, with its bin folder on the PATH 1>&2
exit /b 1

rem ---- Compilers ----

rem Sets VS_TARGET to the machine's own kind, which a 32-bit prompt has in another variable. Visual Studio's plain prompt
rem builds for x86, and a 32-bit program sees at most 32 CPUs in a group, so that prompt is set up anew, for this run.
:choose_target
set "MACHINE=%PROCESSOR_ARCHITECTURE%"
if defined PROCESSOR_ARCHITEW6432 set "MACHINE=%PROCESSOR_ARCHITEW6432%"
set "VS_TARGET=x64"
if /i "%MACHINE%"=="ARM64" set "VS_TARGET=arm64"
if /i "%MACHINE%"=="x86" set "VS_TARGET=x86"
if "%VS_TARGET%"=="x86" exit /b 0
if /i not "%VSCMD_ARG_TGT_ARCH%"=="x86" exit /b 0
echo This prompt builds for x86. Switching to %VS_TARGET%, as the machine is.
set "VS_FOLDER=%VSINSTALLDIR%"
goto set_up_studio

rem gcc and clang build for what they were installed for.
:warn_of_32_bits
if "%VS_TARGET%"=="x86" exit /b 0
%COMPILER% -dumpmachine >build\obj\target.txt
set "TRIPLE=unknown"
set /p TRIPLE=<build\obj\target.txt
if not "%TRIPLE:~0,1%%TRIPLE:~2,2%"=="i86" exit /b 0
echo This %COMPILER% builds 32-bit programs, which see at most 32 CPUs in a group. Install its 64-bit version.
exit /b 0

rem Sets FOUND to the compiler named, if that one is wanted and installed.
:find_compiler
if defined FOUND exit /b 0
if defined COMPILER if not "%COMPILER%"=="%1" exit /b 0
if not "%1"=="msvc" goto find_on_path
call :find_on_path msvc cl
if defined FOUND exit /b 0

set "VSWHERE=%ProgramFiles(x86)%\Microsoft Visual Studio\Installer\vswhere.exe"
if not exist "%VSWHERE%" exit /b 0
set "VS_TOOLS=Microsoft.VisualStudio.Component.VC.Tools.x86.x64"
if "%VS_TARGET%"=="arm64" set "VS_TOOLS=Microsoft.VisualStudio.Component.VC.Tools.ARM64"
"%VSWHERE%" -latest -products * -requires %VS_TOOLS% -property installationPath >build\obj\vs.txt
set "VS_FOLDER="
set /p VS_FOLDER=<build\obj\vs.txt
call :set_up_studio
call :find_on_path msvc cl
exit /b 0

:set_up_studio
if not exist "%VS_FOLDER%\VC\Auxiliary\Build\vcvarsall.bat" exit /b 0
rem Some versions of it change the directory.
pushd .
call "%VS_FOLDER%\VC\Auxiliary\Build\vcvarsall.bat" %VS_TARGET% >nul
popd
exit /b 0

rem find_on_path COMPILER [PROGRAM]
:find_on_path
set "PROGRAM=%1.exe"
if not "%2"=="" set "PROGRAM=%2.exe"
for %%x in (%PROGRAM%) do set "PROGRAM=%%~$PATH:x"
if defined PROGRAM set "FOUND=%1"
exit /b 0

rem compile OUTPUT FILE...: makes an .exe, .dll or .obj in build\. Files may be patterns, and ntdll links that library.
:compile
if defined FAILED exit /b 1
set "OUTPUT=build\%1"
set "KIND=%~x1"
set "FILES="
set "LIBRARY="
:next_file
shift
if "%1"=="ntdll" (set "LIBRARY=ntdll") else for %%f in (%1) do call :add_file %%f
if not "%2"=="" goto next_file
echo   %OUTPUT%
if "%COMPILER%"=="msvc" goto compile_with_msvc

set "FLAGS=-std=c99 -O2 -g -Wall -Wextra -Wpedantic -Wshadow -Wconversion -D_CRT_SECURE_NO_WARNINGS= -I. -Ibuild"
if "%COMPILER%"=="gcc" set "FLAGS=%FLAGS% -static"
if "%KIND%"==".obj" set "FLAGS=%FLAGS% -c"
if "%KIND%"==".dll" set "FLAGS=%FLAGS% -shared"
if defined LIBRARY set "LIBRARY=-l%LIBRARY%"
%COMPILER% %FLAGS% %FILES% -o %OUTPUT% %LIBRARY%
goto check

:compile_with_msvc
set "FLAGS=/nologo /std:c11 /utf-8 /O2 /Z7 /W4 /D_CRT_SECURE_NO_WARNINGS= /I. /Ibuild"
if "%KIND%"==".dll" set "FLAGS=%FLAGS% /LD"
if defined LIBRARY set "LIBRARY=%LIBRARY%.lib"
set "TARGET=/Fobuild\obj\ /Fe%OUTPUT% /link /INCREMENTAL:NO %LIBRARY%"
if "%KIND%"==".obj" set "TARGET=/c /Fo%OUTPUT%"
cl %FLAGS% %FILES% %TARGET%
goto check

:add_file
set "FILES=%FILES% %1"
exit /b 0

rem run PROGRAM [ARGUMENT]...
:run
if defined FAILED exit /b 1
set "OUTPUT=%1"
%*

rem A crash gives a negative code, which "if errorlevel 1" would miss.
:check
if %errorlevel% equ 0 exit /b 0
echo FAILED: %OUTPUT%, with code %errorlevel%. 1>&2
set "FAILED=1"
exit /b 1

rem ---- What to build ----

:build_examples
for %%f in (examples\*.c) do call :compile %%~nf.exe %%f
call :compile game.exe examples\game\*.c
call :compile doctor.exe examples\doctor\*.c
call :compile embed.exe examples\pmcview\page\embed.c
set "FILES="
set "PAGE=examples\pmcview\page"
for %%f in (%PAGE%\*.html %PAGE%\*.css %PAGE%\*.js) do call :add_file %%f
for %%d in (lib data query views) do for %%f in (%PAGE%\%%d\*.js) do call :add_file %%f
call :run build\embed.exe build\pmcview_page.h %FILES%
set "FILES=examples\pmcview\*.c"
for %%d in (base capture figures code compare export print) do call :add_file examples\pmcview\%%d\*.c
call :compile pmcview.exe %FILES%
exit /b 0

:test
if defined FAILED exit /b 1
for %%f in (tests\consumers\*_test.c) do call :build_and_run consumers_%%~nf.exe %%f
call :build_model
if not defined MODEL goto skip_model
call :compile plugin.dll tests\windows\plugin\plugin.c
for %%f in (tests\windows\*.c) do if not "%%~nf"=="live" call :build_and_run windows_%%~nf.exe %%f %MODEL%
goto test_live
:skip_model
if not defined FAILED echo skip the tests over the model of ETW: they need a compiler for x64

:test_live
if defined FAILED exit /b 1
rem fltmc succeeds only when elevated.
fltmc >nul 2>&1
if %errorlevel% neq 0 goto skip_live
call :build_and_run windows_live.exe tests\windows\live.c
if defined FAILED exit /b 1
set "OUTPUT=build\doctor.exe"
build\doctor.exe --dump build\doctor.etwdump
rem The doctor gives 3 when all passed, but no hardware counter starts.
if %errorlevel% equ 3 (echo skip the doctor's checks of hardware counters: this machine has none) else call :check
goto tests_done
:skip_live
echo skip the tests on the real ETW and the doctor: they need an elevated prompt

:tests_done
if not defined FAILED echo Every test that ran passed.
exit /b 0

:bench
call :build_and_run bench.exe tests\bench\windows.c
rem The real ETW cannot be made to give the same events at 10 times the threads or CPUs.
call :build_model
if not defined MODEL exit /b 0
>build\obj\library.c echo #define PMCTRACE_IMPLEMENTATION
>>build\obj\library.c echo #include "pmctrace.h"
call :build_and_run bench_consumer.exe tests\bench\modelled_consumer.c build\obj\library.c %MODEL%
exit /b 0

rem Sets MODEL to what links the model of ETW, if the compiler is for x64: the model replaces imports by their x64 names.
:build_model
set "MODEL="
>build\obj\is_x64.c echo int main(void) {
>>build\obj\is_x64.c echo #if defined(_M_X64) + defined(__x86_64__)
>>build\obj\is_x64.c echo return 0;
>>build\obj\is_x64.c echo #else
>>build\obj\is_x64.c echo return 1;
>>build\obj\is_x64.c echo #endif
>>build\obj\is_x64.c echo }
call :compile obj\is_x64.exe build\obj\is_x64.c
if defined FAILED exit /b 1
build\obj\is_x64.exe
if %errorlevel% neq 0 exit /b 0
if exist build\obj\etw_*.obj del build\obj\etw_*.obj
for %%f in (tests\windows\model\*.c) do call :compile obj\etw_%%~nf.obj %%f
set "MODEL=build\obj\etw_*.obj ntdll"
exit /b 0

rem build_and_run OUTPUT FILE...
:build_and_run
call :compile %*
call :run build\%1
exit /b 0
