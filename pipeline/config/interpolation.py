"""Resolves `${…}` in the configs of one sweep."""

import re
from collections.abc import Callable
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.config.tree import Tree, flattened, merged, nested
from pipeline.errors import PipelineError

# Any other interpolation may give each job a value of its own.
_VARIES = re.compile(r"\$\{(?!now:|oc\.env:|hydra:runtime\.cwd\})")


class Interpolator:
    """Gives all jobs one `${now:…}`, as Hydra does."""

    def __init__(self) -> None:
        self._resolver_cache: Any = None
        self._constants: dict[str, Any] = {}

    def resolve(self, config: Tree, with_hydra: Callable[[], DictConfig] | None) -> Tree:
        """`with_hydra` composes the config that `${hydra:…}` reads. Hydra's own jobs have one."""
        hydra_config = HydraConfig.instance()
        previous = hydra_config.cfg
        try:
            if with_hydra and "${hydra:" in repr(config):
                hydra_config.set_config(with_hydra())
            node = OmegaConf.create(config)
            if self._resolver_cache:
                OmegaConf.set_cache(node, self._resolver_cache)
            resolved = OmegaConf.to_container(node, resolve=True)
        except OmegaConfBaseException as error:
            cause = str(error).partition("\n")[0]
            raise PipelineError(f"Cannot resolve {error.full_key}: {cause}") from error
        finally:
            hydra_config.cfg = previous
        self._resolver_cache = OmegaConf.get_cache(node)
        return cast(Tree, resolved)

    def resolve_constants(self, config: Tree, with_hydra: Callable[[], DictConfig] | None) -> Tree:
        """Resolve the values that are the same in every job, each once: OmegaConf is slow."""
        for key, text in flattened(config).items():
            if isinstance(text, str) and "${" in text and not _VARIES.search(text):
                if text not in self._constants:
                    resolved = self.resolve(nested(key, text), with_hydra)
                    self._constants[text] = flattened(resolved)[key]
                config = merged(config, nested(key, self._constants[text]))
        return config
