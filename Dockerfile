FROM python:3.11-slim

RUN --mount=source=.,target=/source pip install --no-cache-dir "/source[discord]" \
    && useradd --create-home comity \
    && install -d -o comity /data

USER comity
WORKDIR /data
VOLUME /data

# The install has compiled the kernels, on x86 for any CPU with AVX2. This compiles any that it could not.
ENV NUMBA_CACHE_DIR=/home/comity/kernels
RUN comity compile

# The server refuses this address unless COMITY_API_KEYS or COMITY_ALLOW_NO_KEYS is set.
ENV COMITY_HOST=0.0.0.0 COMITY_PORT=8000
EXPOSE 8000
HEALTHCHECK --start-period=180s \
    CMD python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:$COMITY_PORT/healthz', timeout=5)"

ENTRYPOINT ["comity"]
CMD ["serve"]
