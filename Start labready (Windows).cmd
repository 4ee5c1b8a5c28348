@echo off
rem Opens the wizard. This console shows the progress of the first start, then closes.
setlocal
set "python="
py -3 -c "" >nul 2>&1 && set "python=py -3"
if not defined python python -c "" >nul 2>&1 && set "python=python"
if not defined python (
    echo labready needs Python 3. Install it with: winget install Python.Python.3.12
    pause
    exit /b 3
)
%python% "%~dp0start.py" %*
set "code=%errorlevel%"
if not "%code%"=="0" if "%~1"=="" pause
exit /b %code%
