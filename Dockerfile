FROM python:3.11-slim-bookworm AS build

RUN python -m venv /opt/stane
COPY . /source
RUN /opt/stane/bin/pip install --no-cache-dir --constraint /source/requirements.txt /source


FROM python:3.11-slim-bookworm

# numba runs its threads on OpenMP
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home stane \
    && install -d -o stane /var/lib/stane /var/cache/stane
COPY --from=build /opt/stane /opt/stane

ENV PATH=/opt/stane/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/var/cache/stane \
    STANE_DATA_DIR=/var/lib/stane
USER stane
WORKDIR /home/stane
RUN stane compile

EXPOSE 8000
CMD ["stane", "serve", "--host", "0.0.0.0"]
